"""What ONNX's own definitions say of an operator: its signature, defaults and function body."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, helper
from onnx.defs import OpSchema

from minigraph.core.base.errors import GraphFileError
from minigraph.core.tensors.tensor import Tensor

# The newest opsets whose definitions the operators here were written against.
NEWEST = {"": min(29, onnx.defs.onnx_opset_version()), "ai.onnx.ml": 5}
# Before this opset, operators broadcast by other rules.
_OLDEST = 7


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def find(op_type: str, opset: int, domain: str) -> OpSchema | None:
    known = 0 < opset < 1 << 31 and onnx.defs.has(op_type, opset, domain)
    return _schema(op_type, opset, domain) if known else None


_schema = cache(onnx.defs.get_schema)


def is_too_old(schema: OpSchema) -> bool:
    opset = 9 if schema.name == "Scan" else _OLDEST
    oldest = None if schema.domain else find(schema.name, opset, "")
    return oldest is not None and schema.since_version < oldest.since_version


def plain_value(proto: AttributeProto) -> Any:
    """An attribute's value, with text as `str`."""
    if not proto.type:
        raise GraphFileError(f"it is corrupt: the attribute {proto.name!r} has no type")
    if proto.type == AttributeProto.STRING:
        return proto.s.decode(errors="replace")
    if proto.type == AttributeProto.STRINGS:
        return [each.decode(errors="replace") for each in proto.strings]
    return helper.get_attribute_value(proto)


@cache
def defaults(schema: OpSchema) -> dict[str, AttributeProto]:
    protos = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    return {name: proto for name, proto in protos.items() if proto.type}


def _fitting(versions: Sequence[int], opset: int) -> int:
    return max((each for each in versions if each <= opset), default=min(versions))


def fixed_function(schema: Any, opset: int) -> FunctionProto | None:
    if not (versions := schema.function_opset_versions):
        return None
    return FunctionProto.FromString(
        schema.get_function_with_opset_version(_fitting(versions, opset))
    )


def depends_on_types(schema: Any) -> bool:
    return bool(schema.has_context_dependent_function)


def function_for(schema: Any, opset: int, node: onnx.NodeProto, inputs: Any) -> FunctionProto:
    """The body of an operator that depends on the node's attributes and on its inputs' types."""
    types = [_type_of(x).SerializeToString() for x in inputs]
    version = _fitting(schema.context_dependent_function_opset_versions, opset)
    try:
        body = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    except onnx.shape_inference.InferenceError as error:
        raise GraphFileError(str(error)) from None
    if not body:
        raise GraphFileError("ONNX does not define it for these inputs and attributes")
    return FunctionProto.FromString(body)


def _type_of(x: Any) -> onnx.TypeProto:
    if not isinstance(x, Tensor):
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else str(size) for size in x.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), shape)


def check_attributes(schema: OpSchema, given: Mapping[str, AttributeProto]) -> None:
    expected: Mapping[str, Any] = schema.attributes
    for name, proto in given.items():
        if name not in expected:
            raise GraphFileError(f"the operator has no attribute {name!r}")
        if proto.type != expected[name].type.value:
            raise GraphFileError(f"{name} must be of type {expected[name].type.name.lower()}")
    for name, attribute in expected.items():
        if attribute.required and name not in given:
            raise GraphFileError(f"the attribute {name!r} is missing")


def check_inputs(schema: OpSchema, inputs: Sequence[Any]) -> None:
    if not schema.min_input <= len(inputs) <= schema.max_input:
        names = ", ".join(formal.name for formal in schema.inputs)
        raise GraphFileError(f"it has {len(inputs)} inputs, but the operator takes ({names})")
    formals: Sequence[Any] = schema.inputs
    bound: dict[str, Any] = {}
    for position, x in enumerate(inputs):
        formal = formals[min(position, len(formals) - 1)]
        allowed: Iterable[str] = formal.types
        if x is None:
            fits = formal.option.name == "Optional" or any("optional" in t for t in allowed)
        elif isinstance(x, list):
            fits = any("seq" in each for each in allowed)
        else:
            code = helper.np_dtype_to_tensor_dtype(x.dtype)
            name = f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"
            fits = name in allowed or f"optional({name})" in allowed
            if formal.is_homogeneous and bound.setdefault(formal.type_str, x.dtype) != x.dtype:
                raise GraphFileError(f"its inputs mix {bound[formal.type_str]} and {x.dtype}")
        if not fits:
            kind = "missing" if x is None else getattr(x, "dtype", "a sequence")
            raise GraphFileError(f"its input {formal.name} cannot be {kind}")
