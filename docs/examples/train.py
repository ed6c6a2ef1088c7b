"""Trains a small vision transformer on synthetic images, which are augmented on the CPU."""

import argparse
import time

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

SIZE, PATCH, WIDTH, LAYERS, CLASSES, BATCH = 224, 16, 1536, 20, 1000, 128


class Images(Dataset):  # type: ignore[misc]
    """Each image is generated, cropped, resized and normalized when it is asked for."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = torch.rand(1, 3, 448, 448)
        top, left = torch.randint(0, 64, (2,)).tolist()
        crop = image[..., top : top + 384, left : left + 384]
        small = functional.interpolate(crop, SIZE, mode="bicubic", antialias=True)[0]
        return ((small - small.mean()) / small.std()).bfloat16(), index % CLASSES


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        layer = nn.TransformerEncoderLayer(
            WIDTH, WIDTH // 128, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        tokens = self.patches(images).flatten(2).transpose(1, 2).contiguous()
        return self.head(self.encoder(tokens).mean(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1, help="DataLoader worker processes")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()

    data = Images(options.steps * BATCH)
    loader = DataLoader(data, BATCH, num_workers=options.workers, pin_memory=True)
    with torch.device("cuda"):
        model = Model().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    began = time.monotonic()
    for images, labels in loader:
        scores = model(images.cuda(non_blocking=True))
        functional.cross_entropy(scores.float(), labels.cuda(non_blocking=True)).backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    print(f"{len(data) / (time.monotonic() - began):.0f} images/s")


if __name__ == "__main__":
    main()
