"""inspan.ImageLoader within one process."""

import copy
import gc
import json
import pickle
import warnings

import inspan
import numpy as np
import pytest
from inspan._images.sampler import Shard
from PIL import Image
from safetensors.numpy import load_file

from pictures import DEVIATION, MEAN, cut_short, evaluation_transform, photo, save, write_colours

pytestmark = pytest.mark.peer


@pytest.fixture
def photos(tmp_path):
    return write_colours(tmp_path / "photos", 7)


@pytest.fixture
def numbered(photos):
    """Each sample's label is its index."""
    return [(file, number) for number, file in enumerate(sorted(photos.glob("*/*")))]


def loader_of(source, batch_size=5, **options):
    return inspan.ImageLoader(source, batch_size, **{"size": 16, **options})


def labels_of(loader):
    return [label for _, labels in loader for label in labels.tolist()]


def values_of(batches):
    return np.concatenate([images.numpy() for images, _ in batches])


def test_evaluation_gives_the_tensors_and_attributes_of_torchvision(photos):
    import torch
    from torchvision.datasets import ImageFolder

    theirs = ImageFolder(photos, evaluation_transform(28, 32))
    ours = inspan.ImageLoader(photos, 8, 28, "none")
    assert (len(ours), len(ours.dataset), len(ours.sampler), ours.batch_size) == (3, 21, 21, 8)
    for name in ("classes", "class_to_idx", "samples", "targets"):
        assert getattr(ours.dataset, name) == getattr(theirs, name)
    for _ in range(2):
        for our, their in zip(ours, torch.utils.data.DataLoader(theirs, 8), strict=True):
            torch.testing.assert_close(our[0], their[0], rtol=0, atol=1.01 / 255 / min(DEVIATION))
            torch.testing.assert_close(our[1], their[1])


def test_the_batches_are_those_of_the_cpp_loader_for_any_threads_cache_and_layout(box, photos):
    import torch

    options = {"augment": "crop", "size": 16, "seed": 3, "shuffle": True, "epochs": 3}
    command = ["training_tests", "load-images", photos, json.dumps(options)]
    box.spawn(command, env={"CUDA_VISIBLE_DEVICES": ""}).wait()
    expected = load_file(box.folder / "loaded.safetensors")["images"]
    for more in ({"threads": 1, "prefetch": 0}, {"threads": 7, "cache": "1G"}, {"cache": 2e4}):
        loader = loader_of(photos, seed=3, **more)
        # All batches are held, so none may be overwritten by a later one.
        assert np.array_equal(values_of([*loader, *loader, *loader]), expected)
    images, _ = next(iter(loader_of(photos, seed=3, channels_last=True)))
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert np.array_equal(images, expected[:5])


def test_a_view_keeps_its_memory_and_memory_that_is_dropped_is_used_again(photos):
    loader = loader_of(photos, 2)
    row = next(iter(loader))[0][1, 2]
    before = row.clone()
    addresses = {images.data_ptr() for _ in range(5) for images, _ in loader}
    assert len(addresses) <= 6
    del loader
    gc.collect()
    assert row.equal(before)


def test_bytes_are_the_rounded_values_and_a_device_normalises_them_alike(photos):
    import torch
    from inspan._images.copier import Copier, Delivery

    floats, labels = next(iter(loader_of(photos)))
    rounded, _ = next(iter(loader_of(photos, dtype=torch.uint8)))
    copier = Copier(torch.device("cpu"), MEAN, DEVIATION, torch.float32)
    expanded, _ = copier.send(Delivery(rounded, labels, False)).accept()
    assert rounded.dtype == torch.uint8
    torch.testing.assert_close(expanded, floats, rtol=0, atol=0.501 / 255 / min(DEVIATION))
    for dtype in (torch.float32, torch.uint8):
        batches = list(loader_of(photos, device="meta", dtype=dtype, channels_last=True))
        assert [len(images) for images, _ in batches] == [5, 5, 5, 5, 1]
        for images, labels in batches:
            assert (images.dtype, images.is_meta, labels.is_meta) == (dtype, True, True)
            assert images.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_shards_have_the_lengths_of_distributed_sampler_and_evaluate_each_sample_once(ranks):
    from torch.utils.data import DataLoader, DistributedSampler

    for samples in range(1, 40):
        for size in (1, 2, 4):
            shards = [Shard(samples, size, rank, ranks, False, True) for rank in range(ranks)]
            batches = [shard.positions(step) for shard in shards for step in range(shard.steps)]
            assert [at for batch in batches for at in batch] == list(range(samples))
            assert all(1 <= len(batch) <= size for batch in batches)
            assert size == 1 or samples < ranks or len({shard.steps for shard in shards}) == 1
            for drop_last in (False, True):
                shard = Shard(samples, size, ranks - 1, ranks, drop_last, False)
                sampler = DistributedSampler(range(samples), ranks, 0)
                theirs = DataLoader(range(samples), size, sampler=sampler, drop_last=drop_last)
                ours = [len(shard.positions(step)) for step in range(shard.steps)]
                assert ours == [len(batch) for batch in theirs.batch_sampler]


def test_ranks_share_each_epoch_in_a_new_order_even_if_one_has_taken_a_look(numbered):
    loaders = [loader_of(numbered, 2, rank=rank, world_size=3) for rank in range(3)]
    epochs = []
    for _ in range(3):
        next(iter(loaders[0]))
        next(iter(loaders[0]))
        assert loaders[0].state_dict() == loaders[1].state_dict()
        epochs.append([label for loader in loaders for label in labels_of(loader)])
        assert sorted(epochs[-1]) == list(range(21))
    assert epochs[0] != epochs[1] != epochs[2]
    looks = [tuple(next(iter(loaders[0]))[1].tolist()) for _ in range(12)]
    assert len(set(looks[8:])) == 4


def test_a_loop_that_is_left_early_is_followed_by_the_next_epoch(numbered):
    whole, left = loader_of(numbered), loader_of(numbered)
    epochs = [labels_of(whole) for _ in range(3)]
    for _ in left:
        break
    assert labels_of(left) == epochs[1]
    left.sampler.set_epoch(0)
    # As Lightning does, it never asks for a batch after the last.
    batches = iter(left)
    assert [n for _ in range(len(left)) for n in next(batches)[1].tolist()] == epochs[0]
    assert labels_of(left) == epochs[1]


@pytest.mark.parametrize("taken", [0, 1, 3, 5])
def test_a_state_resumes_into_the_same_batches(photos, taken):
    first = loader_of(photos)
    list(first)
    batches = iter(first)
    for _ in range(taken):
        next(batches)
    state = json.loads(json.dumps(first.state_dict()))
    expected = list(batches) or list(first)
    for sets_epoch in (False, True):
        second = loader_of(photos, threads=3)
        second.load_state_dict(state)
        if sets_epoch:
            second.set_epoch(state["epoch"])
        assert np.array_equal(values_of(second), values_of(expected))
    with pytest.raises(ValueError, match="seed was 0, and is now 1"):
        loader_of(photos, seed=1).load_state_dict(state)


def test_a_stored_state_of_format_1_resumes_into_the_same_order(numbered):
    loader = loader_of(numbered)
    state = {"format": 1, "epoch": 2, "step": 3, "global_batch_size": 5, "samples": 21, "seed": 0}
    loader.load_state_dict(state | {"shuffle": True, "drop_last": False})
    assert labels_of(loader) == [11, 17, 10, 4, 19, 2]


def test_other_ranks_resume_with_the_same_global_batch(numbered):
    first = loader_of(numbered, 6)
    batches = iter(first)
    next(batches)
    state = first.state_dict()
    halves = [loader_of(numbered, 3, rank=rank, world_size=2) for rank in range(2)]
    for half in halves:
        half.load_state_dict(state)
    assert np.array_equal(values_of(next(iter(h)) for h in halves), next(batches)[0])
    with pytest.raises(ValueError, match="global_batch_size was 6, and is now 4"):
        loader_of(numbered, 4).load_state_dict(state)


def test_a_list_takes_names_or_any_whole_numbers_and_outlives_a_change_of_folder(
    photos, monkeypatch
):
    monkeypatch.chdir(photos)
    paths = ["red/00.jpg", photos / "blue/01.png", "red/02.webp"]
    by_name = loader_of(zip(paths, ["rose", "iris", "rose"], strict=True), augment="none")
    by_number = loader_of(zip(paths, np.array([7, 0, 7]), strict=True), augment="none")
    monkeypatch.chdir("/")
    assert (by_name.classes, labels_of(by_name)) == (["iris", "rose"], [1, 0, 1])
    assert labels_of(by_number) == [7, 0, 7]
    for duplicate in (copy.deepcopy(by_name), pickle.loads(pickle.dumps(by_name))):
        assert duplicate.classes == ["iris", "rose"]
        assert np.array_equal(values_of(duplicate), values_of(by_number))
    assert set(labels_of(loader_of(photos, classes=["red", "x", "green", "blue"]))) == {0, 2, 3}


def test_bad_files_are_left_out_named_once_or_refused(photos, numbered):
    good = values_of(loader_of(numbered, augment="none"))
    bad = [1, 5, 6, 7, 8, 9, 20]
    for number in bad:
        cut_short(numbered[number][0])
    loader = loader_of(numbered, augment="none")
    with pytest.warns(UserWarning, match="cut short") as caught:
        assert labels_of(loader) == [n for n in range(21) if n not in bad]
    assert len(caught) == len(loader.skipped) == len(bad)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.array_equal(values_of(loader), np.delete(good, bad, axis=0))
    batches = iter(loader_of(numbered[2:], 3, augment="none", strict=True, device="meta"))
    assert len(next(batches)[0]) == 3
    with pytest.raises(inspan.ImageError, match=r"cannot use .*05.webp: it is cut short"):
        next(batches)
    save(photo(8, 8), photos / "red/moving.gif")
    with pytest.warns(UserWarning, match="moving.gif.*it is a GIF"):
        loader_of(photos)


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_training_rank_never_misses_a_step_and_no_usable_image_is_an_error(numbered):
    for file, _ in numbered[:15]:
        cut_short(file)
    loader = loader_of(numbered, 1, rank=1, world_size=2)
    assert len(labels_of(loader)) == len(loader) == 11
    assert [len(labels) for _, labels in loader_of(numbered, 8, drop_last=True)] == [8, 8]
    for ranks in (1, 2):
        with pytest.raises(inspan.ImageError, match=r"none of the images is usable.*cut short"):
            list(loader_of(numbered[:15], rank=0, world_size=ranks))


def test_a_batch_that_was_prepared_in_inference_mode_can_be_trained_on(photos):
    import torch

    batches = iter(loader_of(photos))
    with torch.inference_mode():
        next(batches)
    assert not any(tensor.is_inference() for tensor in next(batches))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_size": 0}, "batch_size must be from 1"),
        ({"size": (224, 224)}, "size must be one whole number"),
        ({"augment": True}, 'augment must be "crop", "flip" or "none"'),
        ({"cache": "lots"}, "cache takes a size such as 8G"),
        ({"cache": True}, "cache takes a number of bytes"),
        ({"mean": [0.5]}, "mean needs three numbers"),
        ({"std": [1, 0, 1]}, "must be above 0"),
        ({"min_crop": float("nan")}, "min_crop must be"),
        ({"dtype": "half"}, "dtype must be torch.float32 or torch.uint8"),
        ({"rank": 2, "world_size": 2}, "rank must be from 0 to 1"),
        ({"batch_size": 22, "drop_last": True}, "drop_last leaves no batch"),
        ({"classes": ["red", "green", "blues"]}, "did you mean blues"),
        ({"source": "nowhere"}, "nowhere: No such file"),
        ({"source": []}, "the list of samples is empty"),
        ({"source": ["a.jpg"]}, r"pass zip\(paths, labels\)"),
        ({"source": [("a.jpg", 0.5)]}, "each label is a whole number"),
        ({"source": [("a.jpg", 2)], "classes": ["a"]}, "has the label 2, but there are 1"),
    ],
)
def test_bad_options_are_named(photos, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        list(loader_of(**{"source": photos, **options}))


def test_a_folder_of_parts_is_not_taken_for_classes_in_silence(tmp_path):
    for part in ("train", "val"):
        save(Image.new("RGB", (8, 8)), tmp_path / part / "cat/1.png")
    with pytest.warns(UserWarning, match="look like parts of a data set"):
        loader_of(tmp_path)
