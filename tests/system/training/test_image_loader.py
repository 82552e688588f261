"""The library's image loader, held against Pillow and torchvision."""

import collections
import csv
import hashlib
import json
import os
import random
import shutil
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from safetensors.numpy import load_file

from pictures import (
    DEVIATION,
    MEAN,
    cut_short,
    evaluation_transform,
    photo,
    reference_data,
    save,
)

pytestmark = pytest.mark.peer

ORIENTATION = 0x112
KINDS = {
    "420.jpg": {},
    "422.jpg": {"subsampling": 1},
    "444.jpg": {"subsampling": 0, "quality": 95},
    "progressive.jpg": {"progressive": True},
    "restarts.jpg": {"restart_marker_blocks": 3},
    "plain.png": {},
    "lossy.webp": {},
    "lossless.webp": {"lossless": True},
    "plain.bmp": {},
    "plain.tif": {},
}


def start_loading(box, root, **options):
    command = ["training_tests", "load-images", root, json.dumps(options)]
    return box.spawn(command, env={"CUDA_VISIBLE_DEVICES": ""})


def load(box, root, **options):
    """What it says, with the `images` that it gave."""
    result = box.folder / "loaded.safetensors"
    result.unlink(missing_ok=True)
    said = json.loads(start_loading(box, root, **options).wait().out)
    said["names"] = [name for name, _ in said["loaded"]]
    return said | (load_file(result) if result.exists() else {})


def read_all(box, root):
    faults = json.loads(box.spawn(["training_tests", "read-images", root]).wait().out)
    images = load_file(box.folder / "loaded.safetensors")
    return {name: image.transpose(1, 2, 0) for name, image in images.items()}, faults


def in_levels(images):
    """Back to 0 to 255."""
    return 255 * (images * np.reshape(DEVIATION, (3, 1, 1)) + np.reshape(MEAN, (3, 1, 1)))


def upright(file):
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def assert_as_torchvision(box, root, size, resized):
    result = load(box, root, unlabelled=True, size=size)
    transform = evaluation_transform(size, resized)
    for name, ours in zip(result["names"], result["images"], strict=True):
        theirs = transform(upright(root / name)).numpy()
        # Pillow rounds to 8 bits after each of its two passes.
        assert np.abs(in_levels(ours) - in_levels(theirs)).max() < 1.01, name
    return len(result["names"])


def write_kinds(root, width=333, height=250):
    for seed, (name, options) in enumerate(KINDS.items()):
        save(photo(width + seed, height - seed, seed), root / "a" / name, **options)
    return root


def test_unusual_images_have_pillows_pixels(box):
    root = reference_data("odd-images")
    images, faults = read_all(box, root)
    with (root / "MANIFEST.tsv").open() as manifest:
        rows = {row["path"]: row for row in csv.DictReader(manifest, delimiter="\t")}
    assert list(faults) == ["jpegsuite/baseline/32x32x8_dnl.jpg"]
    assert images.keys() | faults.keys() == rows.keys()
    for name, ours in images.items():
        row = rows[name]
        if name.endswith("monkey12.jpg"):
            # The same photograph, from before it was compressed.
            original = images["libjpeg-turbo/monkey16.png"]
            assert np.abs(ours.astype(int) - original).mean() < 4
        elif row["mode"] == "I;16":
            with Image.open(root / name) as deep:
                assert np.abs(ours - np.asarray(deep)[..., None] / 257).max() <= 1, name
        elif row["exif_orientation"] not in ("", "0", "1"):
            assert np.array_equal(ours, upright(root / name)), name
        else:
            digest = hashlib.sha256(ours.tobytes()).hexdigest()
            assert digest == row["sha256_of_convert_RGB_bytes"], name


def test_bmp_and_tiff_have_pillows_pixels_and_print_nothing(box):
    root = box.folder / "photos"
    for mode in ("1", "L", "P", "RGB", "RGBA", "LA", "CMYK"):
        image = photo(67, 41).convert(mode)
        if mode.endswith("A"):
            image.putalpha(photo(67, 41, 1).convert("L"))
        if mode not in ("LA", "CMYK"):
            save(image, root / f"{mode}.bmp")
        for codec in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"):
            save(image, root / f"{mode}-{codec}.tiff", compression=codec)
    save(photo(64, 48), root / "jpeg.tif", compression="jpeg")
    save(photo(64, 48), root / "big.TIF", big_tiff=True)
    save(photo(64, 48), root / "pages.tif", save_all=True, append_images=[photo(9, 9)])
    plain = save(photo(67, 41), box.folder / "plain.tif")
    box.spawn(["tiffcp", "-t", "-w", "16", "-l", "16", "-B", plain, root / "tiled.tif"]).wait()
    box.spawn(["tiffcp", "-p", "separate", plain, root / "planes.tif"]).wait()
    content = (root / "RGB.bmp").read_bytes()
    (root / "top-down.bmp").write_bytes(content[:22] + struct.pack("<i", -41) + content[26:])
    # As OpenCV writes alpha: a header of 124 bytes, with bit fields.
    content = (root / "RGBA.bmp").read_bytes()
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000).ljust(84, b"\0")
    header = content[:10] + struct.pack("<2I", 138, 124) + content[18:30] + b"\3" + content[31:54]
    (root / "fields.bmp").write_bytes(header + masks + content[54:])
    shutil.copy(plain, root / "bands.tif")
    box.spawn(["tiffset", "-s", "262", "1", root / "bands.tif"]).wait()
    for turn in range(1, 9):
        save(photo(31, 20), root / f"turned{turn}.tif", tiffinfo={ORIENTATION: turn})
    deep = np.random.default_rng(0).integers(0, 65536, (20, 30), dtype=np.uint16)
    save(Image.fromarray(deep), root / "deep.tif")
    box.spawn(
        ["tiffcp", "-t", "-w", "16", "-l", "16", root / "deep.tif", root / "deep tiles.tif"]
    ).wait()
    save(Image.fromarray(deep.astype(np.float32)), root / "floats.tif")

    images, faults = read_all(box, root)
    assert box.started[-1].err == ""
    assert "floating-point values" in faults.pop("floats.tif")
    assert "3 bands that are not marked as colours" in faults.pop("bands.tif")
    assert faults == {}
    assert np.array_equal(images.pop("deep tiles.tif"), images["deep.tif"])
    assert np.abs(images.pop("deep.tif") - deep[..., None] / 257).max() <= 1
    turns = {2: [0], 3: [3], 4: [1], 5: [5], 6: [4], 7: [6], 8: [2]}  # Pillow's Transpose
    for name, ours in images.items():
        theirs = upright(root / name)
        if name.startswith("turned"):
            theirs = photo(31, 20)
            for step in turns.get(int(name[6]), []):
                theirs = theirs.transpose(step)
        assert np.abs(ours.astype(int) - theirs).max() <= name.startswith("CMYK"), name


@pytest.mark.parametrize("bits", [6, 8, 12, 16])
def test_lossless_grey_jpeg_is_read_at_any_depth(box, bits):
    values = np.random.default_rng(0).integers(0, 1 << bits, (20, 30))
    content = values.astype(">u2" if bits > 8 else "u1").tobytes()
    (box.folder / "in.pgm").write_bytes(f"P5 30 20 {(1 << bits) - 1}\n".encode() + content)
    (box.folder / "photos").mkdir()
    options = f"-lossless 1 -precision {bits} -outfile photos/1.jpg in.pgm"
    box.spawn(["cjpeg", *options.split()]).wait()
    ours = read_all(box, "photos")[0]["1.jpg"]
    assert ours.shape == (20, 30, 3)
    assert np.abs(ours - values[..., None] * 255 / ((1 << bits) - 1)).max() < 1


def test_jpeg_of_any_quality_and_coding_has_libjpegs_very_pixels(box):
    """Full blocks, long codes, long runs of zeros and restarts each take a path of their own."""
    root, dice = box.folder / "photos", random.Random(0)
    for number in range(150):
        image = photo(dice.randint(1, 99), dice.randint(1, 99), number, dice.choice((0, 9, 255)))
        options = {"quality": dice.choice((1, 30, 75, 95, 100)), "optimize": number % 2 == 0}
        options |= {"subsampling": number % 3, "restart_marker_blocks": dice.choice((0, 0, 1, 7))}
        save(image.convert(dice.choice(("RGB", "RGB", "L"))), root / f"{number}.jpg", **options)
    # What encoders seldom write: fill bytes before markers, and a restart marker out of turn.
    content = save(photo(64, 64), root / "filled.jpg", restart_marker_blocks=2).read_bytes()
    (root / "filled.jpg").write_bytes(content.replace(b"\xff\xd1", b"\xff\xff\xd1"))
    (root / "out of turn.jpg").write_bytes(content.replace(b"\xff\xd1", b"\xff\xd5"))
    images, faults = read_all(box, root)
    assert (len(images), faults) == (152, {})
    for name, ours in images.items():
        assert np.array_equal(ours, upright(root / name)), name


def test_evaluation_tensors_of_real_photos_are_torchvisions(box):
    assert assert_as_torchvision(box, reference_data("flowers") / "val", 224, 256) == 150
    assert assert_as_torchvision(box, reference_data("odd-images/exif-orientation"), 224, 256) == 9


def test_evaluation_tensors_are_torchvisions_for_any_shape_mode_and_orientation(box):
    root = write_kinds(box.folder / "photos")
    for width, height in [(1, 1), (2, 700), (700, 3), (56, 56), (65, 64), (67, 64), (900, 1201)]:
        for suffix in ("jpg", "png", "webp"):
            save(photo(width, height), root / f"{width}x{height}.{suffix}")
    for name in ("L.jpg", "CMYK.jpg", "1.png", "P.png", "LA.png", "RGBA.png", "RGBA.webp"):
        save(photo(90, 70).convert(name.split(".")[0]), root / name)
    for turn in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = turn
        for suffix in ("jpg", "png", "webp"):
            save(photo(131, 90, turn), root / f"turned{turn}.{suffix}", exif=exif)
    assert assert_as_torchvision(box, root, 56, 64) == len(KINDS) + 21 + 7 + 24


@pytest.mark.parametrize("channels_last", [False, True])
def test_images_that_travel_as_bytes_are_the_same_but_rounded(box, channels_last):
    root = write_kinds(box.folder / "photos")
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    save(photo(131, 90), root / "a/turned.jpg", exif=exif)
    save(Image.new("RGB", (90, 70), "white"), root / "a/white.png")
    cut_short(save(photo(90, 70), root / "a/bad.png"))
    options = {"augment": "crop", "channels_last": channels_last}
    floats, rounded = (load(box, root, as_bytes=flag, **options) for flag in (False, True))
    assert (rounded["loaded"], len(rounded["skipped"])) == (floats["loaded"], 1)
    levels = in_levels(rounded["images"])
    assert np.abs(levels - levels.round()).max() < 1e-3
    assert np.abs(levels - in_levels(floats["images"])).max() < 0.501


def test_random_crops_are_drawn_as_torchvision_draws_them(box):
    from torchvision.transforms import RandomResizedCrop

    # Each pixel says where it is.
    x, y = np.meshgrid(np.arange(256), np.arange(192))
    ruler = Image.fromarray(np.dstack([x, y, x]).astype(np.uint8))
    save(ruler, box.folder / "photos/a/ruler.png")
    crops = in_levels(load(box, "photos", augment="crop", epochs=2000, size=16)["images"])
    across, down = crops[:, 0, 8, :], crops[:, 1, :, 8]
    widths, heights = (across[:, 12] - across[:, 4]) * 2, (down[:, 12] - down[:, 4]) * 2
    assert 0.45 < np.mean(widths < 0) < 0.55
    centres = across[:, 7:9].mean(1) + 0.5, down[:, 7:9].mean(1) + 0.5
    boxes = [RandomResizedCrop.get_params(ruler, [0.08, 1], [3 / 4, 4 / 3]) for _ in range(20_000)]
    top, left, height, width = np.transpose(boxes)
    theirs = width, height, left + width / 2, top + height / 2
    for our, their in zip((np.abs(widths), heights, *centres), theirs, strict=True):
        quantiles = [0.1, 0.5, 0.9]
        assert np.quantile(our, quantiles) == pytest.approx(np.quantile(their, quantiles), abs=6)


@pytest.mark.parametrize("turn", [1, 6])
def test_flipping_mirrors_the_upright_centre_half_of_the_time(box, turn):
    exif = Image.Exif()
    exif[ORIENTATION] = turn
    save(photo(80, 60), box.folder / "photos/a/1.png", exif=exif)
    [plain] = load(box, "photos")["images"]
    views = load(box, "photos", augment="flip", epochs=100)["images"]
    same = sum(np.array_equal(view, plain) for view in views)
    assert 30 < same < 70
    assert sum(np.array_equal(view, plain[..., ::-1]) for view in views) == 100 - same


def test_a_reduced_scale_gives_nearly_the_crops_of_the_full_one(box):
    large = save(photo(1605, 1203, grain=10), box.folder / "jpeg/a/1.jpg", quality=95)
    save(upright(large), box.folder / "png/a/1.png")
    for size in (96, 300):
        reduced, full = (
            in_levels(load(box, kind, augment="crop", epochs=12, size=size)["images"])
            for kind in ("jpeg", "png")
        )
        assert 0 < np.abs(reduced - full).mean(axis=(1, 2, 3)).max() < 1


def test_batches_depend_on_the_seed_and_not_on_threads_layout_or_cache(box):
    root = write_kinds(box.folder / "photos")
    options = {"augment": "crop", "epochs": 25, "size": 30}
    first = load(box, root, threads=0, **options)["images"]
    assert not np.array_equal(first[: len(KINDS)], first[len(KINDS) : 2 * len(KINDS)])
    assert not np.array_equal(first, load(box, root, seed=1, **options)["images"])
    others = [{"threads": 5}, {"channels_last": True}, {"cache": 10**9}, {"cache": 800_000}]
    for other in others:
        assert np.array_equal(first, load(box, root, **options, **other)["images"]), other


@pytest.mark.parametrize(("spare", "kept"), [(10_000, len(KINDS)), (-1, len(KINDS) - 1)])
def test_the_cache_reads_each_file_once_as_far_as_its_bytes_go(box, spare, kept):
    root = write_kinds(box.folder / "photos")
    size = sum(file.stat().st_size for file in root.glob("a/*")) + spare
    result = load(box, root, augment="crop", epochs=5, threads=0, cache=size, remove=True)
    assert len(result["loaded"]) == len(KINDS) + 4 * kept


def test_a_folder_is_read_as_people_have_it(box):
    root, image = box.folder / "photos", photo(20, 20)
    rose = "장미"
    good = ["cat/A.JPG", "cat/deep/er/b.jpeg", "猫/ねこ.png", f"{rose}/사진.webp"]
    good.append(unicodedata.normalize("NFD", rose) + "/from a mac.jpg")
    litter = ["cat/.ipynb_checkpoints/A.jpg", "__MACOSX/cat/A.jpg", ".ipynb_checkpoints/x.jpg"]
    for name in good + litter:
        save(image, root / name)
    save(image, root / "cat/really a png.jpg", format="PNG")
    save(image, root / "cat/no extension", format="JPEG")
    save(image, root / os.fsdecode(b"caf\xe9/x.jpg"))
    for name in ("cat/._A.jpg", "cat/Thumbs.db", "cat/.DS_Store", "README.txt"):
        (root / name).write_text("litter")
    (root / "empty").mkdir()
    save(image, box.folder / "elsewhere/dog.jpg")
    (root / "dog").symlink_to(box.folder / "elsewhere")
    (root / "cat/link.jpg").symlink_to("A.JPG")
    (root / "cat/deep/loop").symlink_to(root / "cat")
    (root / "cat/above").symlink_to(box.folder)
    (root / "unmounted").symlink_to(box.folder / "nowhere")
    result = load(box, root)
    assert result["classes"] == ["caf%E9", "cat", "dog", "猫", rose]
    assert collections.Counter(dict(result["loaded"]).values()) == {0: 1, 1: 5, 2: 1, 3: 1, 4: 2}
    assert result["skipped"] == {str(root / "unmounted"): "it is a link that leads nowhere"}


def test_labels_go_by_name_and_an_unknown_class_is_refused(box):
    for name in ("cat", "dog"):
        save(photo(8, 8), box.folder / "val" / name / "1.jpg")
    loaded = load(box, "val", classes=["ant", "cat", "cow", "dog"])["loaded"]
    assert loaded == [["cat/1.jpg", 1], ["dog/1.jpg", 3]]
    error = start_loading(box, "val", classes=["cat", "dogs"]).wait(1).err
    assert "val/dog is not one of the 2 classes that are trained on; did you mean dogs?" in error


def test_a_split_is_seeded_and_stratified(box):
    for name, count in {"a": 50, "b": 10, "c": 2, "d": 1}.items():
        for number in range(count):
            save(photo(8, 8), box.folder / "photos" / name / f"{number}.png")
    part = load(box, "photos", split=0.2)["names"]
    rest = load(box, "photos", split=0.2, rest=True)["names"]
    assert collections.Counter(name[0] for name in part) == {"a": 10, "b": 2, "c": 1}
    assert len(part + rest) == len({*part, *rest}) == 63
    assert load(box, "photos", split=0.2, seed=1)["names"] != part


def test_bad_files_are_skipped_with_their_reason_wherever_the_crop_lies(box):
    root = write_kinds(box.folder / "photos") / "a"
    for name in KINDS:
        cut_short(root / name, 0.99)
    reasons = dict.fromkeys(KINDS, "cut short")
    good = save(photo(64, 64), root / "good.jpg").read_bytes()
    (root / "with a video.jpg").write_bytes(good + b"\0\0\0\x18ftypmp42" * 100)
    save(photo(8, 8), root / "moving.gif")
    save(photo(8, 8), root / "moving.webp", save_all=True, append_images=[photo(8, 8, 1)])
    (root / "empty.jpg").touch()
    (root / "error.jpg").write_text("<!DOCTYPE html>")
    (root / "gone.jpg").symlink_to("nowhere")
    os.mkfifo(root / "pipe.jpg")
    # It would take 10 GB.
    small = save(photo(8, 8), root / "bomb.png").read_bytes()
    header = b"IHDR" + struct.pack(">2I", 60_000, 60_000) + small[24:29]
    bomb = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    (root / "bomb.png").write_bytes(bomb)
    reasons |= {"moving.gif": "a GIF", "moving.webp": "an animation", "empty.jpg": "is empty"}
    reasons |= {"error.jpg": "a web page", "gone.jpg": "No such file", "pipe.jpg": "not a file"}
    reasons["bomb.png"] = "60000x60000 pixels are more than the limit of 128000000"

    result = load(box, root.parent, augment="crop", epochs=10)
    assert result["names"] == ["a/good.jpg", "a/with a video.jpg"] * 10
    assert len(result["skipped"]) == len(reasons)
    for name, reason in reasons.items():
        assert reason in result["skipped"][str(root / name)]
    assert "moving.gif: it is a GIF" in start_loading(box, root.parent, strict=True).wait(1).err
    (root / "moving.gif").unlink()
    assert "it is cut short" in start_loading(box, root.parent, strict=True).wait(1).err


def test_damaged_files_are_loaded_or_skipped_and_nothing_else(box):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    dice = random.Random(0)
    for name, options in KINDS.items():
        file = save(photo(70, 50), box.folder / "photos/a" / name, exif=exif, **options)
        content = file.read_bytes()
        for number in range(150):
            damaged = bytearray(content)
            for _ in range(dice.randint(1, 4)):
                damaged[dice.randrange(dice.choice((220, len(content))))] = dice.randrange(256)
            file.with_stem(f"{file.stem}{number}").write_bytes(damaged)
    options = {"augment": "crop", "size": 8, "max_pixels": 10**6}
    result = load(box, "photos", **options)
    assert len(result["loaded"]) + len(result["skipped"]) == 151 * len(KINDS)
    assert min(len(result["loaded"]), len(result["skipped"])) > 100
    assert np.isfinite(result["images"]).all()
    assert np.array_equal(result["images"], load(box, "photos", cache=10**9, **options)["images"])
