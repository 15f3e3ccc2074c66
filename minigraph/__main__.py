import sys

from minigraph.front.cli import main

sys.exit(main())
