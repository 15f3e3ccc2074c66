"""`cached_property` without Python 3.11's lock.

That lock is one for all instances. It makes threads wait for each other's compilation, and a child
that is forked meanwhile waits for ever.
"""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
