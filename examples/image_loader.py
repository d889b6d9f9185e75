#!/usr/bin/env python3
"""Feeds a training loop from a DataLoader, and times it against plain PyTorch.

The workers give batches of RGB pixels. One copy takes each from their shared memory to normalised planes on the device.
"""

import argparse
import random
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

import towpath

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406], device=DEVICE).reshape(3, 1, 1)
DEVIATION = 255 * torch.tensor([0.229, 0.224, 0.225], device=DEVICE).reshape(3, 1, 1)


class RandomCrops:
    """A data set of crops and flips, each of shape (side, side, 3)."""

    def __init__(self, images: list[np.ndarray], count: int, side: int) -> None:
        self.images, self.count, self.side = images, count, side

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> np.ndarray:
        chance = random.Random(number)
        image = chance.choice(self.images)
        top, left = (chance.randrange(extent - self.side + 1) for extent in image.shape[:2])
        return image[top : top + self.side, left : left + self.side][:, :: chance.choice([1, -1])].copy()


def with_towpath(loader: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
    """The upload has a stream to itself, so it overlaps the step before. Nothing else need be said about order."""
    stream = towpath.Stream()
    scale, bias = (towpath.to(each, None) for each in (1 / DEVIATION, -MEAN / DEVIATION))
    for pixels in loader:
        planes = pixels.permute(0, 3, 1, 2)
        yield torch.from_dlpack(towpath.to(planes, None, stream=stream, dtype="float32", scale=scale, bias=bias))


def with_pytorch(loader: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
    """The loader has pinned the batch, and the device makes the planes."""
    for pixels in loader:
        yield ((pixels.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) - MEAN) / DEVIATION).contiguous()


def train(batches: Iterable[torch.Tensor]) -> torch.Tensor:
    """Trains a small network to tell an image's mean colour. Gives the sum of each batch's mean image."""
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 32, 8, stride=8), torch.nn.ReLU(), torch.nn.Conv2d(32, 3, 3), torch.nn.AdaptiveAvgPool2d(1)
    ).to(DEVICE)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01)
    total = torch.zeros((), device=DEVICE)
    for batch in batches:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(batch), batch.mean((2, 3), keepdim=True)).backward()
        optimizer.step()
        total = total + batch.mean(0)
    return total.cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path, default=[Path(__file__).parent / "data/chelsea.png"])
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--batch", type=int, default=256 if DEVICE == "cuda" else 8)
    parser.add_argument("--steps", type=int, default=50 if DEVICE == "cuda" else 3)
    parser.add_argument("--workers", type=int, default=8 if DEVICE == "cuda" else 1)
    options = parser.parse_args()
    images = [np.asarray(Image.open(path).convert("RGB")) for path in options.images]
    if any(min(image.shape[:2]) < options.side for image in images):
        parser.error(f"an image is smaller than --side, which is {options.side}")
    crops = RandomCrops(images, options.steps * options.batch, options.side)

    totals = []
    for name, feed in (("Towpath", with_towpath), ("PyTorch", with_pytorch)):
        pins = feed is with_pytorch and DEVICE == "cuda"
        loader = DataLoader(
            crops, options.batch, num_workers=options.workers, pin_memory=pins, persistent_workers=options.workers > 0
        )
        train(feed(loader))
        start = time.perf_counter()
        totals.append(train(feed(loader)))
        print(f"{name}: {len(crops) / (time.perf_counter() - start):.0f} images a second")
    # PyTorch rounds after the subtraction too.
    if not torch.allclose(*totals, atol=1e-5 * options.steps):
        raise SystemExit("the two loaders gave different pixels")
    print("both loaders gave the same pixels")


if __name__ == "__main__":
    main()
