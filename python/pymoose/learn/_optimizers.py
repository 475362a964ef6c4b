"""Rules for a step of gradient descent. A state is a tuple of vectors, the parameters first."""

import dataclasses

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn._rows import REAL

State = tuple[Expression, ...]


@dataclasses.dataclass(frozen=True)
class Sgd:
    rate: float
    momentum: float
    nesterov: bool

    def start(self, w: Expression) -> State:
        return w, pm.zeros(pm.shape(w), REAL)

    def step(self, state: State, gradient: Expression) -> State:
        w, velocity = state
        push = gradient * self.rate
        velocity = velocity * self.momentum - push
        return w + (velocity * self.momentum - push if self.nesterov else velocity), velocity


@dataclasses.dataclass(frozen=True)
class Adam:
    """Kingma and Ba, ICLR 2015, but with epsilon under the root, which saves a division."""

    rate: float
    beta_1: float
    beta_2: float
    epsilon: float

    def start(self, w: Expression) -> State:
        zeros = pm.zeros(pm.shape(w), REAL)
        return w, zeros, zeros, pm.ones(2, REAL)

    def step(self, state: State, gradient: Expression) -> State:
        w, mean, square, decays = state
        decays = decays * [self.beta_1, self.beta_2]
        rate = pm.sqrt(1 - decays[1]) / (1 - decays[0]) * self.rate
        mean = mean + (gradient - mean) * (1 - self.beta_1)
        square = square * self.beta_2 + gradient * (gradient * (1 - self.beta_2))
        return w - mean * pm.rsqrt(square + self.epsilon**2) * rate, mean, square, decays
