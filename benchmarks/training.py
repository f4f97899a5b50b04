"""Training the paper's model to the same loss, from the same weights and on the same schedule."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
import torch
from harness import Row, main, row, timed
from inputs import munich

from ccjax.chart.autoencoder import Chart, draw_triplets, new_chart, train_chart
from ccjax.chart.features import Vector, pair_angles
from ccjax.trackers.charted import inputs

STEPS, BATCH, RATE = 800, 256, 2e-3


def network(params: dict[str, Any]) -> torch.nn.Module:
    layers = []
    for dense in params["params"].values():
        layer = torch.nn.Linear(*dense["kernel"].shape)
        layer.weight.data, layer.bias.data = (
            torch.tensor(np.array(x)).contiguous() for x in (dense["kernel"].T, dense["bias"])
        )
        layers += [layer, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def torch_loss(encoder: Any, decoder: Any, x: torch.Tensor) -> torch.Tensor:
    y = encoder(x)
    near, far = (((y[0] - other) ** 2).sum(-1).add(1e-12).sqrt() for other in y[1:])
    return torch.relu(near - far + 1).mean() + ((decoder(y[0]) - x[0]) ** 2).sum(-1).mean()


def with_torch(loss: Any, chart: Chart, x: torch.Tensor, triplets: torch.Tensor) -> float:
    """The mean loss of the last steps. Its triplets are drawn beforehand, outside its time."""
    encoder, decoder = (network(chart.params[name]) for name in ("encoder", "decoder"))
    adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], RATE, fused=True)
    schedule, losses = torch.optim.lr_scheduler.CosineAnnealingLR(adam, STEPS, RATE / 100), []
    for rows in triplets:
        adam.zero_grad()
        losses.append((value := loss(encoder, decoder, x[rows])).detach())
        value.backward()
        adam.step()
        schedule.step()
    return float(torch.stack(losses[-STEPS // 10 :]).mean())


def with_ccjax(chart: Chart, x: jax.Array, stretch: Any) -> float:
    rate = optax.cosine_decay_schedule(RATE, STEPS, 0.01)
    history = train_chart(jax.random.key(0), chart, x, stretch, rate, STEPS, BATCH)[1]
    return float(np.mean(np.add(history["triplet"], history["reconstruction"])[-5:]))


def rows() -> Iterator[Row]:
    sweeps = munich()[1]
    usable, rank = sweeps.usable, sweeps.usable.cumsum() - 1
    x = inputs(sweeps, Vector(), pair_angles(sweeps.book).astype("f4"))[usable]
    stretch = tuple(rank[bound[usable]] for bound in sweeps.around(usable))
    drawn = draw_triplets(jax.random.key(1), *jax.device_put(stretch), STEPS * BATCH)
    triplets = torch.tensor(np.array(drawn)).view(3, STEPS, BATCH).swapaxes(0, 1).contiguous()
    for hidden in (32, 256):
        chart = new_chart(jax.random.key(0), x, (hidden, hidden // 2), 2)
        scaled = torch.tensor(np.array((x - chart.mean) / chart.scale))
        ours = timed(partial(with_ccjax, chart, x, stretch), 3)
        peers = {
            f"PyTorch, {name}": timed(partial(with_torch, loss, chart, scaled, triplets), 3)
            for name, loss in (
                ("eager", torch_loss),
                ("compiled", torch.compile(torch_loss, dynamic=False)),
            )
        }
        for peer in peers.values():
            assert abs(ours.result / peer.result - 1) < 0.1, (ours.result, peer.result)
        yield row(f"train_{hidden}_hidden", ours, peers)


if __name__ == "__main__":
    main(rows, __doc__)
