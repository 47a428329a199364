"""How inputs pass from one worker to the next, with host memory in place of the GPU's."""

import ctypes
import random

import pytest

from harness import Input
from harness.measure.worker import buffers

DONE = (buffers.driver.CUresult.CUDA_SUCCESS, None)


@pytest.fixture
def make_buffer(monkeypatch):
    kept = []

    def allocate(size_bytes):
        kept.append(ctypes.create_string_buffer(size_bytes))
        return ctypes.addressof(kept[-1])

    def copy(target, source, size_bytes, *_):
        ctypes.memmove(target, source, size_bytes)
        return DONE

    monkeypatch.setattr(buffers, "allocate", allocate)
    monkeypatch.setattr(buffers, "PART_BYTES", 3000)
    for name in ("cuMemcpyDtoH", "cuMemcpyHtoD", "cuMemcpyDtoDAsync"):
        monkeypatch.setattr(buffers.driver, name, copy)
    for name in ("cuCtxGetCurrent", "cuCtxSetCurrent"):
        monkeypatch.setattr(buffers.driver, name, lambda *_: DONE)
    return lambda: buffers.Buffer("x", Input("fp32", 1001))


def test_every_byte_arrives_though_a_worker_died_while_it_saved(make_buffer, tmp_path):
    saved, loaded = make_buffer(), make_buffer()
    values = random.Random(0).randbytes(saved.size_bytes)
    ctypes.memmove(saved.pristine, values, len(values))
    saved.save(tmp_path)
    cut, lost, *_ = sorted(tmp_path.iterdir())
    cut.write_bytes(b"0")
    lost.unlink()
    saved.save(tmp_path)
    loaded.load(tmp_path)
    assert ctypes.string_at(loaded.base, len(values)) == values


def test_a_part_that_cannot_be_written_is_an_error(make_buffer, tmp_path):
    with pytest.raises(FileNotFoundError):
        make_buffer().save(tmp_path / "absent")
