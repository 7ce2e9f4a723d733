"""Windows in a real PyTorch DataLoader."""

import multiprocessing

import numpy as np
import pytest
from strategies import irregular

import timeweft as tw
from timeweft._machine import threads_for

torch = pytest.importorskip("torch")
STARTS = [start for start in ("fork", "spawn") if start in multiprocessing.get_all_start_methods()]


def with_default_threads(batch):
    return torch.from_numpy(batch), threads_for(1e9, None)


@pytest.fixture
def windows(rng):
    series = {name: (irregular(rng, 200_000, 10**6), rng.random(200_000)) for name in "abc"}
    tw.align(series, threads=2)  # the parent has threads before it forks
    return tw.Aligner(series, age=True, threads=2).windows(tw.grid(5), 128, stride=500)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("start", [None, *STARTS])
def test_batches_equal_the_windows(windows, start):
    workers = {"num_workers": 2, "multiprocessing_context": start, "timeout": 120} if start else {}
    order = np.random.default_rng(1).permutation(len(windows)).tolist()
    batches = list(torch.utils.data.DataLoader(windows, 64, sampler=order, **workers))
    assert batches[0].shape == (64, 128, 6) and batches[0].dtype == torch.float32
    np.testing.assert_array_equal(torch.cat(batches), [windows[i] for i in order])


@pytest.mark.skipif("fork" not in STARTS, reason="needs fork")
def test_a_worker_takes_a_whole_batch_on_one_thread(windows):
    loader = torch.utils.data.DataLoader(
        windows, 64, num_workers=1, collate_fn=with_default_threads, multiprocessing_context="fork"
    )
    batch, threads = next(iter(loader))
    assert threads == 1
    np.testing.assert_array_equal(batch, windows[:64])


def test_out_may_be_a_tensors_memory():
    tensor = torch.zeros(2, 1)
    tw.Aligner({"v": ([1, 2], [3, 4])}).array(torch.tensor([2, 1]), out=tensor.numpy())
    assert tensor.tolist() == [[4], [3]]
