"""Brings batches of bytes to a device, and normalises them there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class Delivery:
    """A batch that may still be on its way to the device."""

    images: torch.Tensor
    labels: torch.Tensor
    is_short: bool  # of files that were skipped
    arrival: Any = None  # a CUDA event

    def accept(self) -> tuple[torch.Tensor, torch.Tensor]:
        """From now on the batch can be used on the current stream."""
        if self.arrival is not None:
            stream = torch.cuda.current_stream(self.images.device)
            stream.wait_event(self.arrival)
            # Else the memory would return to the copier's stream while this one still reads it.
            self.images.record_stream(stream)
            self.labels.record_stream(stream)
        return self.images, self.labels


class Copier:
    """To a CUDA device, copies go on a stream of their own, so that they overlap with computing."""

    def __init__(
        self, device: torch.device, mean: Sequence[float], std: Sequence[float], dtype: torch.dtype
    ) -> None:
        self._stream: Any = None
        if device.type == "cuda":
            # NCCL takes its streams from the ordinary pool, and a copy would queue behind it.
            self._stream = torch.cuda.Stream(device, priority=-1)  # type: ignore[no-untyped-call]
            device = self._stream.device
        self._device, self._dtype = device, dtype
        scale = [1 / (255 * deviation) for deviation in std]
        offset = [-centre / deviation for centre, deviation in zip(mean, std)]
        both = torch.tensor([scale, offset], dtype=torch.float32, device="cpu").view(2, 3, 1, 1)
        self._scale, self._offset = both.to(device)

    def send(self, batch: Delivery) -> Delivery:
        if self._stream is None:
            return self._copy(batch)
        # The allocator of pinned memory holds a block back until the copy from it has ended.
        with torch.cuda.stream(self._stream):
            sent = self._copy(batch)
            sent.arrival = self._stream.record_event()
        return sent

    def _copy(self, batch: Delivery) -> Delivery:
        images, labels = (
            tensor.to(self._device, non_blocking=self._stream is not None)
            for tensor in (batch.images, batch.labels)
        )
        if self._dtype != torch.uint8:
            normalised = torch.empty_like(images, dtype=self._dtype)
            images = torch.addcmul(self._offset, images, self._scale, out=normalised)
        return Delivery(images, labels, batch.is_short)
