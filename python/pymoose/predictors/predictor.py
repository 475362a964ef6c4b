"""What all predictors have: three parties, and ways in and out."""

from typing import Any

import numpy as np
import numpy.typing as npt

from pymoose.computation import placements
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.computation.types import AesKeyType, AesTensorType
from pymoose.edsl import values
from pymoose.edsl.abstract import AbstractComputation, Argument
from pymoose.edsl.expression import Expression
from pymoose.predictors.predictor_utils import DEFAULT_FIXED_DTYPE, DEFAULT_FLOAT_DTYPE


class Predictor:
    """The placements are a convenience. A model runs on whichever one is open."""

    def __init__(self) -> None:
        self.alice = placements.host_placement("alice")
        self.bob = placements.host_placement("bob")
        self.carole = placements.host_placement("carole")
        self.replicated = placements.replicated_placement("replicated", self.host_placements)
        self.mirrored = placements.mirrored_placement("mirrored", self.host_placements)

    @property
    def host_placements(self) -> tuple[placements.HostPlacement, ...]:
        return self.alice, self.bob, self.carole

    @classmethod
    def fixedpoint_constant(
        cls, x: npt.ArrayLike, plc: Placement | None = None, dtype: DType = DEFAULT_FIXED_DTYPE
    ) -> Expression:
        return values.constant(np.asarray(x, np.float64), dtype, placement=plc)

    @classmethod
    def handle_output(
        cls,
        prediction: Expression,
        prediction_handler: Placement,
        output_dtype: DType = DEFAULT_FLOAT_DTYPE,
    ) -> Expression:
        """Reveals the prediction to that host."""
        if prediction.dtype == output_dtype:
            return values.identity(prediction, prediction_handler)
        return values.cast(prediction, output_dtype, prediction_handler)


def AesWrapper(inner_model_cls: type[Predictor]) -> Any:
    """A subclass whose models, when called, give a computation on encrypted rows."""
    inner: Any = inner_model_cls

    class AesPredictor(inner):  # type: ignore[misc]
        @classmethod
        def handle_aes_input(
            cls, aes_key: Expression, aes_data: Expression, decryptor: Placement
        ) -> Expression:
            return values.decrypt(aes_key, aes_data, decryptor)

        def aes_predictor_factory(
            self, fixedpoint_dtype: DType = DEFAULT_FIXED_DTYPE
        ) -> AbstractComputation:
            def predictor(aes_data: Expression, aes_key: Expression) -> Expression:
                x = self.handle_aes_input(aes_key, aes_data, self.replicated)
                with self.replicated:
                    y = inner.__call__(self, x, fixedpoint_dtype)
                return inner_model_cls.handle_output(y, self.bob)

            predictor.__annotations__ = {
                "aes_data": Argument(self.alice, vtype=AesTensorType(DEFAULT_FIXED_DTYPE)),
                "aes_key": Argument(self.replicated, vtype=AesKeyType()),
            }
            return AbstractComputation(predictor)

        def __call__(self, fixedpoint_dtype: DType = DEFAULT_FIXED_DTYPE) -> AbstractComputation:
            return self.aes_predictor_factory(fixedpoint_dtype)

    return AesPredictor
