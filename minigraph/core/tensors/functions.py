"""Decorators for public functions, which add the operands and the user's line to errors."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from minigraph.core.base.by_name import FUNCTIONS as FUNCTIONS
from minigraph.core.base.errors import CallError, Error
from minigraph.core.base.explain import explain, explain_call, name_caller
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import current_mode, in_mode, is_tracing, reset_mode, set_mode
from minigraph.core.base.spellings import keyword_hint
from minigraph.core.runtime import nans

F = TypeVar("F", bound=Callable[..., Any])


def public(function: F) -> F:
    """Publish a function, and give the errors of a bad call to it our type and wording."""
    name = function.__name__

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Error as error:
            explain_call(error, name, args)
            raise
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            # No frame below this one: Python refused the arguments.
            raise _bad_call(function, args, kwargs, error) from None

    FUNCTIONS[name] = checked
    return cast(F, checked)


def as_one_call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function written in other ops, so that `debug_nans` overlooks a NaN that it masks."""
    if is_tracing():
        with in_mode(location=user_location()):
            return function(*args, **kwargs)
    if current_mode().debugs_nans:
        return nans.as_one_op(function, *args, **kwargs)
    return function(*args, **kwargs)


def composite(function: F) -> F:
    """Publish a function that is written in other ops.

    Its errors carry its own name, and a dtype profile does not judge the ops that it is made of.
    """
    published = public(function)

    @functools.wraps(function)
    def unprofiled(*args: Any, **kwargs: Any) -> Any:
        token = set_mode(profile=None)
        try:
            return as_one_call(published, *args, **kwargs)
        except Error as error:
            name_caller(error, function.__name__)
            raise
        finally:
            reset_mode(token)

    FUNCTIONS[function.__name__] = unprofiled
    return cast(F, unprofiled)


def _bad_call(function: Callable[..., Any], args: Any, kwargs: Any, error: TypeError) -> Exception:
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as cause:
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        expected = f"{function.__name__}{inspect.Signature(bare)}"
        count = f", got {len(args)} by position" if "keyword" not in str(cause) else ""
        error = CallError(f"{cause}; expected {expected}{count}{keyword_hint(kwargs)}")
    return explain(error, function.__name__, [])
