import sys

from minigraph.cli.main import main

sys.exit(main())
