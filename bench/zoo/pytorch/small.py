"""Models so small that a call's overhead matters as much as its arithmetic."""

from numpy.random import default_rng
from torch import Tensor, nn

from bench.zoo.inputs import normal
from bench.zoo.pytorch import weights
from bench.zoo.pytorch.export import BATCH, Export


class Recurrent(nn.Module):
    """Scores a sequence from the last state of two layers of 192 cells."""

    def __init__(self, kind: type[nn.RNNBase]) -> None:
        super().__init__()
        self.layers = kind(input_size=32, hidden_size=192, num_layers=2, batch_first=True)
        self.head = nn.Linear(192, 2)

    def forward(self, steps: Tensor) -> Tensor:
        states, _ = self.layers(steps)
        return self.head(states[:, -1])


def mlp() -> Export:
    model = nn.Sequential(
        nn.Linear(32, 64),
        nn.ReLU(),
        nn.Linear(64, 32),
        nn.ReLU(),
        nn.Linear(32, 2),
    )
    return _prepare(model, "features", (1, 32))


def mnist() -> Export:
    model = nn.Sequential(
        nn.Conv2d(1, 8, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(3),
        nn.Flatten(),
        nn.Linear(256, 10),
    )
    return _prepare(model, "pixels", (1, 1, 28, 28))


def recurrent(kind: type[nn.RNNBase]) -> Export:
    return _prepare(Recurrent(kind), "steps", (1, 8, 32))


def _prepare(model: nn.Module, name: str, shape: tuple[int, ...]) -> Export:
    weights.randomise(model)
    return Export(model, normal(default_rng(0), name, shape), {name: BATCH}, {"logits": BATCH})
