"""A model as the library's one importer sees it. Every predictor class is one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from pymoose import _arrays, _native
from pymoose.computation import dtypes, placements
from pymoose.computation.computation import Computation, Inspectable
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import HostPlacement, role_name
from pymoose.computation.types import TensorType
from pymoose.edsl.abstract import inline
from pymoose.edsl.arrangement import squeeze
from pymoose.edsl.expression import Expression
from pymoose.edsl.values import cast
from pymoose.predictors.predictor import Predictor
from pymoose.predictors.predictor_utils import DEFAULT_FIXED_DTYPE

Host: TypeAlias = HostPlacement | str
# The rows of a model's one input, or those of each input, by name.
Rows: TypeAlias = Expression | Mapping[str, Expression]
_M = TypeVar("_M", bound="Model")

_PARTIES = ("alice", "bob", "carole")
# A model is checked before its dtype is known, so with one that any weights fit.
_WIDEST = dtypes.fixed(80, 40)


class ModelError(ValueError, RuntimeError):
    """The model is faulty, or has something that the importer does not understand."""


class _Part(NamedTuple):
    """Operations on shares, to be used inside a trace."""

    computation: Computation
    inputs: list[str]
    dtype: DType
    drops_last_axis: bool

    def __call__(self, x: Rows) -> Any:
        given = x if isinstance(x, Mapping) else {self.inputs[0]: x}
        if sorted(given) != sorted(self.inputs):
            raise ValueError(f"the model takes a dict with the inputs {self.inputs}")
        fixed = {name: cast(rows, self.dtype) for name, rows in given.items()}
        outputs = inline(self.computation, fixed)
        if len(outputs) > 1:
            return outputs
        (y,) = outputs.values()
        return squeeze(y, 1, y.placement) if self.drops_last_axis else y


class PublicProgram(Inspectable):
    """A model without its weights, which its owner loads when it runs.

    It is a whole computation, from float64 rows to float64 predictions. Inside another
    computation, call it on fixed-point rows, as you would the model.
    """

    def __init__(self, whole: Computation, on_shares: _Part) -> None:
        self._whole = whole
        self._on_shares = on_shares

    def traced(self) -> Computation:
        return self._whole

    def __call__(self, x: Rows) -> Any:
        return self._on_shares(x)


class Model(Predictor):
    """Calling it puts its weights into the program, for all parties to read. `split` does not."""

    # The ONNX operators of which a model of this class has one, if it needs any.
    _operators: ClassVar[tuple[str, ...]] = ()
    _gives_a_vector: ClassVar[bool] = False

    def __init__(
        self,
        file: _native.OnnxFile,
        outputs: Sequence[str] = (),
        row_shapes: Mapping[str, Sequence[int]] | None = None,
        missing_value: float | None = None,
    ) -> None:
        Predictor.__init__(self)
        self._file = file
        self._reading = (list(outputs), dict(row_shapes or {}), missing_value)
        self._parts: dict[object, _Part] = {}
        checked = self._import(_PARTIES, _WIDEST)
        self.input_names = [name for name, _ in checked.inputs]
        self.output_names = [name for name, _ in checked.outputs]

    @classmethod
    def from_onnx(
        cls: type[_M],
        model_proto: Any,
        *,
        outputs: Sequence[str] = (),
        row_shapes: Mapping[str, Sequence[int]] | None = None,
        missing_value: float | None = None,
    ) -> _M:
        """Takes a loaded `onnx.ModelProto`. See `predictors.from_onnx` for the options."""
        if cls._operators and not set(cls._operators) & set(operators_of(model_proto)):
            raise ModelError(f"the model has no {' or '.join(cls._operators)} node")
        try:
            file = _native.OnnxFile.read(checked_proto(model_proto).SerializeToString())
        except ValueError as error:
            raise ModelError(str(error)) from None
        model = cls.__new__(cls)
        Model.__init__(model, file, outputs, row_shapes, missing_value)
        return model

    def __call__(self, x: Rows, fixedpoint_dtype: DType | None = None) -> Any:
        """Scores or probabilities; by name if there are several outputs. The dtype is `x`'s."""
        return self._apply(x, fixedpoint_dtype, False, False)

    def predictor_fn(self, x: Rows, fixedpoint_dtype: DType | None = None) -> Any:
        """The scores that go into the last softmax, sigmoid or post transform."""
        return self._apply(x, fixedpoint_dtype, False, True)

    def post_transform(self, y: Expression, fixedpoint_dtype: DType | None = None) -> Any:
        """The rest of the model, after `predictor_fn`."""
        return self._apply(y, fixedpoint_dtype, True, False)

    def split(
        self,
        owner: Host,
        key: str = "weights.npy",
        *,
        parties: Iterable[Host] = _PARTIES,
        input_owner: Host = "",
        receiver: Host = "",
        fixedpoint_dtype: DType = DEFAULT_FIXED_DTYPE,
        tree_depth: int = 0,
    ) -> tuple[PublicProgram, _arrays.Array]:
        """A program that shows only the architecture, and the weights that `owner` keeps at `key`.

        The rows are the first party's unless `input_owner` says otherwise, and `receiver`, by
        default their owner, learns the predictions. Trees are padded to at least `tree_depth`.
        """
        if not role_name(owner):
            raise ValueError("the weights need an owner")
        hosts = role_name(input_owner), role_name(receiver), role_name(owner)
        imported = self._import(
            list(map(role_name, parties)), fixedpoint_dtype, hosts, key, tree_depth
        )
        part = self._part(imported, fixedpoint_dtype, False, False)
        weights = _arrays.from_tensor(imported.weights)
        return PublicProgram(Computation(imported.program()), part), weights

    def _import(
        self,
        parties: Sequence[str],
        dtype: DType,
        hosts: tuple[str, str, str] = ("", "", ""),
        key: str = "",
        tree_depth: int = 0,
    ) -> _native.ImportedModel:
        if len(parties) != 3:
            raise ValueError(f"a model runs among three parties, not {list(parties)}")
        fixed = TensorType(dtype).to_ir()
        try:
            return self._file.imported(parties, fixed, *self._reading, *hosts, key, tree_depth)
        except ValueError as error:
            raise ModelError(str(error)) from None

    def _part(
        self, imported: _native.ImportedModel, dtype: DType, from_scores: bool, to_scores: bool
    ) -> _Part:
        is_column = imported.outputs[0][1][1:] == [1]
        return _Part(
            Computation(imported.part(from_scores, to_scores)),
            ["scores"] if from_scores else self.input_names,
            dtype,
            self._gives_a_vector and is_column and not to_scores,
        )

    def _apply(self, x: Rows, dtype: DType | None, from_scores: bool, to_scores: bool) -> Any:
        placement = placements.get_current_placement()
        if not isinstance(placement, placements.ReplicatedPlacement):
            raise ValueError("call a model inside `with` a replicated placement")
        if dtype is None:
            own = (next(iter(x.values())) if isinstance(x, Mapping) else x).dtype
            dtype = own if own.is_fixedpoint else DEFAULT_FIXED_DTYPE
        key = (placement.roles, dtype, from_scores, to_scores)
        if key not in self._parts:
            imported = self._import(placement.roles, dtype)
            self._parts[key] = self._part(imported, dtype, from_scores, to_scores)
        return self._parts[key](x)


def checked_proto(model_proto: Any) -> Any:
    if not hasattr(model_proto, "graph") or not hasattr(model_proto, "SerializeToString"):
        raise TypeError(f"expected what onnx.load returns, not {type(model_proto).__name__}")
    return model_proto


def operators_of(model_proto: Any) -> list[str]:
    return [node.op_type for node in checked_proto(model_proto).graph.node]
