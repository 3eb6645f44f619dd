"""Trains fraud.onnx on simulated cards. It needs PyTorch, so run it in the exporters' environment:

"$(python -m bench.zoo exporters)" samples/fraud/train.py
"""

from pathlib import Path

import torch
from torch import Tensor, nn

MODEL = Path(__file__).with_name("fraud.onnx")
STEPS = 600
BATCH_SIZE = 128
LONGEST = 24


def simulate(cards: int, length: int) -> tuple[Tensor, Tensor]:
    """Transactions as (amount, minutes since the last, km from home, online), and which are fraud.

    Each card has habits of its own, so only its history tells a thief from a big spender.
    """

    def around(centre: Tensor | float, spread: float, columns: int = length) -> Tensor:
        return centre * torch.exp(spread * torch.randn(cards, columns))

    amount, minutes, distance = around(30, 1, 1), around(600, 0.7, 1), around(8, 1.2, 1)
    online = torch.rand(cards, length) < torch.rand(cards, 1)
    owner = around(amount, 0.7), around(minutes, 1.2), around(distance, 1), online
    online = torch.rand(cards, length) < 0.7
    thief = around(amount * 6, 0.8), around(12, 1.5), around(around(300, 1.5, 1), 0.3), online
    is_fraud = torch.arange(length) >= torch.randint(4 * length, (cards, 1))
    return torch.where(is_fraud[..., None], torch.stack(thief, 2), torch.stack(owner, 2)), is_fraud


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(input_size=4, hidden_size=32, batch_first=True)
        self.head = nn.Linear(32, 1)

    def logits(self, transactions: Tensor) -> Tensor:
        states, _ = self.memory(torch.log1p(transactions) / 3 - 1)
        return self.head(states)[..., 0]

    def forward(self, transactions: Tensor) -> Tensor:
        """The probability that each card's latest transaction is fraud."""
        return torch.sigmoid(self.logits(transactions)[:, -1])


def main() -> None:
    torch.manual_seed(0)
    model = Network()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for _ in range(STEPS):
        transactions, is_fraud = simulate(BATCH_SIZE, int(torch.randint(2, LONGEST, ())))
        logits = model.logits(transactions)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, is_fraud.float()).backward()
        optimiser.step()

    transactions, is_fraud = simulate(10_000, 8)
    right = (model.eval()(transactions) > 0.5) == is_fraud[:, -1]
    torch.onnx.export(
        model,
        (transactions[:1],),
        str(MODEL),
        input_names=["transactions"],
        output_names=["fraud"],
        dynamic_axes={"transactions": {0: "cards", 1: "length"}, "fraud": {0: "cards"}},
        opset_version=17,
        dynamo=False,  # the newer exporter records stack traces, with this machine's paths
    )
    print(f"Wrote {MODEL.name}: {right.float().mean():.1%} right on new simulated cards")


if __name__ == "__main__":
    main()
