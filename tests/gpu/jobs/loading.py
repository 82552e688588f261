"""inspan.ImageLoader with device=, held against its batches on the CPU."""

import sys

import inspan
import torch

on_gpu = torch.cuda.is_available()
device = "cuda" if on_gpu else "cpu"
for dtype, tolerance in ((torch.float32, 0.01), (torch.uint8, 0)):
    options = {"size": 96, "dtype": dtype, "channels_last": dtype == torch.uint8}
    kept = []
    for images, labels in inspan.ImageLoader(sys.argv[1], 8, device=device, **options):
        assert (images.device.type, labels.device.type, images.dtype) == (device, device, dtype)
        if on_gpu:
            # The loader runs far ahead of the GPU, and must not reuse memory that is still unread.
            torch.cuda._sleep(20_000_000)
        kept.append((images.clone(), labels.clone()))
    for ours, plain in zip(kept, inspan.ImageLoader(sys.argv[1], 8, **options), strict=True):
        torch.testing.assert_close(ours[0].cpu(), plain[0], rtol=0, atol=tolerance)
        assert ours[1].cpu().equal(plain[1])

if on_gpu:
    batches = iter(inspan.ImageLoader(sys.argv[1], 8, device=device))
    next(batches)
    torch.cuda.set_sync_debug_mode("error")
    assert len(list(batches)) > 10
    torch.cuda.set_sync_debug_mode("default")
    # It has to end cleanly with copies and batches under way.
    batches = iter(inspan.ImageLoader(sys.argv[1], 64, device=device))
    next(batches)
print(f"the batches on {device} are right")
