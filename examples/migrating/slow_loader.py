"""A job whose one loader worker cannot keep up with its model. It runs until it is stopped."""

import io

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Photos(Dataset[torch.Tensor]):
    def __init__(self) -> None:
        self.jpeg = io.BytesIO()
        Image.effect_noise((1500, 1000), 60).convert("RGB").save(self.jpeg, "JPEG")

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels: torch.Tensor = functional.to_tensor(Image.open(self.jpeg).resize((64, 64)))
        return pixels


if __name__ == "__main__":
    model = torch.nn.Conv2d(3, 16, 3).to(DEVICE)
    for step, batch in enumerate(DataLoader(Photos(), 8, num_workers=1)):
        loss = model(batch.to(DEVICE)).square().mean()
        loss.backward()
        print(f"step={step} loss={loss.item():.4f}")
