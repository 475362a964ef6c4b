"""Functions as computations."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, overload

from pymoose import _native, runtime
from pymoose.computation import placements, types
from pymoose.computation.computation import Computation, Inspectable, Presenter
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, emit, users_line

RoleMap = dict[Any, Any]  # From old names to new ones. A host placement stands for its name.


class Argument:
    """The annotation of a parameter: who gets the argument, and its type."""

    def __init__(
        self,
        placement: Placement,
        dtype: DType | None = None,
        vtype: types.ValueType | None = None,
    ) -> None:
        self.placement = placement
        self.dtype = dtype
        self.vtype = types.declared(dtype, vtype)


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """What a computation may return in place of an expression."""

    value: Expression
    present: Presenter | None = None
    extras: Mapping[str, Expression] = dataclasses.field(default_factory=dict)  # More outputs.


class AbstractComputation(Inspectable):
    """A function on expressions. Each use traces it anew, since its closure may have changed."""

    def __init__(self, func: Callable[..., Any], role_map: RoleMap | None = None) -> None:
        if not callable(func):
            raise TypeError(f"a computation is made from a function, not {type(func).__name__}")
        if role_map is not None and not isinstance(role_map, dict):
            raise TypeError(f"a role map is a dict, not {type(role_map).__name__}")
        self.func = func
        self.role_map = role_map
        self.__doc__ = func.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Evaluates the computation on the current runtime."""
        names = list(inspect.signature(self.func).parameters)
        if len(args) > len(names):
            raise ValueError(f"{self._name} takes {len(names)} arguments, not {len(args)}")
        arguments = dict(zip(names, args, strict=False))
        for name, value in kwargs.items():
            if name in arguments or name not in names:
                fault = "is given twice" if name in arguments else "is not one of its parameters"
                raise ValueError(f"{self._name}: {name!r} {fault}")
            arguments[name] = value
        if missing := [name for name in names if name not in arguments]:
            raise ValueError(f"{self._name} lacks the arguments {missing}")
        current = runtime.get_current_runtime()
        if current is None:
            raise RuntimeError("there is no current runtime; call set_default() on one")
        return current.evaluate_computation(self, arguments)

    def with_role_map(self, role_map: RoleMap | None) -> "AbstractComputation":
        """A copy whose roles are renamed by this map instead."""
        return type(self)(self.func, role_map)

    def traced(self) -> Computation:
        positional, named = [], {}
        for name, parameter in inspect.signature(self.func, eval_str=True).parameters.items():
            value = self._input(name, parameter.annotation)
            if parameter.kind is parameter.KEYWORD_ONLY:
                named[name] = value
            else:
                positional.append(value)
        outputs, presenters = self._outputs(self.func(*positional, **named))
        natives, roles = [output.native for output in outputs], _role_names(self.role_map)
        return Computation(_native.Graph.trace(natives, roles, f"{self._name}.moose"), presenters)

    def _outputs(self, returned: Any) -> tuple[list[Expression], dict[str, Presenter]]:
        is_named = isinstance(returned, dict)
        if not is_named:
            listed = returned if isinstance(returned, list | tuple) else [returned]
            returned = {f"output_{k}": result for k, result in enumerate(listed)}
        outputs, extras, presenters = [], [], {}
        for tag, result in _spread(returned) if is_named else returned.items():
            if isinstance(result, Expression):
                result = Result(result)
            if not isinstance(result, Result):
                hint = ": call its reveal(to=host)" if hasattr(result, "reveal") else ""
                raise ValueError(
                    f"{self._name} must return an expression, or a flat tuple, list or dict of "
                    f"them, not {type(result).__name__}{hint}"
                )
            outputs.append(_tagged(tag, result.value) if is_named else result.value)
            extras += [_tagged(f"{tag}_{key}", value) for key, value in result.extras.items()]
            if result.present is not None:
                presenters[tag] = result.present
        return outputs + extras, presenters

    @property
    def _name(self) -> str:
        return getattr(self.func, "__name__", "computation")

    def _input(self, name: str, annotation: object) -> Expression:
        candidates = (annotation, *typing.get_args(annotation))  # Of Annotated[...] too.
        argument = next((each for each in candidates if isinstance(each, Argument)), None)
        if argument is None:
            raise ValueError(
                f"{self._name}: annotate {name!r}, as in `{name}: pm.Argument(alice, pm.float64)`"
            )
        vtype = argument.vtype or types.UnknownType()
        return emit("Input", [], argument.placement, vtype, arg_name=name)


@overload
def computation(
    func: Callable[..., Any], role_map: RoleMap | None = None
) -> AbstractComputation: ...
@overload
def computation(
    func: None = None, role_map: RoleMap | None = None
) -> Callable[[Callable[..., Any]], AbstractComputation]: ...
def computation(func: Callable[..., Any] | None = None, role_map: RoleMap | None = None) -> Any:
    """The decorator, bare or called."""
    if func is None:
        return functools.partial(AbstractComputation, role_map=role_map)
    return AbstractComputation(func, role_map)


def inline(
    computation: Inspectable, inputs: Mapping[str, Expression], role_map: RoleMap | None = None
) -> dict[str, Expression]:
    """Uses one computation inside another, and returns its outputs by tag.

    An input that `inputs` lacks becomes an input of the outer computation.
    """
    natives = {name: value.native for name, value in inputs.items()}
    outputs = computation.traced().graph.inline(natives, _role_names(role_map), users_line())
    return {tag: Expression(native) for tag, native in outputs}


def _spread(named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A list under one name, such as a model's saves, is numbered."""
    for name, value in named.items():
        if isinstance(value, list | tuple):
            yield from ((f"{name}_{k}", item) for k, item in enumerate(value))
        else:
            yield name, value


def _tagged(tag: str, value: Expression) -> Expression:
    if not isinstance(tag, str):
        raise ValueError(f"the names of a computation's results are texts, not {tag!r}")
    return emit("Output", [value], value.placement, tag=tag)


def _role_names(role_map: RoleMap | None) -> dict[str, str]:
    name = placements.role_name
    return {name(old): name(new) for old, new in (role_map or {}).items()}
