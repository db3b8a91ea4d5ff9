import queue
import threading

import av
import numpy as np
import pytest

from tests.inference.handmade import COLORS, blocks, read_mask, rows, save_video
from vinebench.errors import UserError
from vinebench.inference import batch, predict_files
from vinebench.media.frames import read_frames

CONTAINERS = {"mkv": "libx264", "mts": "libx264", "avi": "mpeg4", "mp4": "libx264", "wmv": "wmv2"}


def noisy_video(path):
    """Returns the bytes of 60 frames with a key frame in every ten, and sound where the container is MKV."""
    rng, suffix = np.random.default_rng(0), path.suffix[1:]
    with av.open(str(path), "w", options={"movflags": "faststart"} if suffix == "mp4" else {}) as container:
        stream = container.add_stream(CONTAINERS[suffix], rate=25)
        stream.height, stream.width, stream.gop_size = 64, 96, 10
        sound = container.add_stream("pcm_s16le", rate=100, layout="mono") if suffix == "mkv" else None
        for _ in range(60):
            pixels = rng.integers(256, size=(16, 24, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
        if sound:  # It goes on for longer than the picture, which is no damage.
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 900), np.int16), layout="mono")
            samples.sample_rate = 100
            container.mux(sound.encode(samples))
    return path.read_bytes()


def read_damaged(path):
    frames = []
    with pytest.raises(UserError, match=f"{path.name}: The video is damaged or cut short"):
        frames.extend(read_frames(path))
    return frames


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_damaged_video_is_named_and_read_on_both_sides_of_the_damage(tmp_path, suffix):
    whole = noisy_video(path := tmp_path / f"v.{suffix}")
    good, half = list(read_frames(path)), len(whole) // 2
    assert [frame.number for frame in good] == list(range(60))
    for cut in (whole[: half + 7], whole[:half] + bytes(len(whole) - half)):
        path.write_bytes(cut)
        assert 10 < len(read_damaged(path)) < 50
    path.write_bytes(whole[:half] + bytes(4000) + whole[half + 4000 :])
    last = read_damaged(path)[-1]
    assert np.array_equal(last.pixels, good[-1].pixels)
    assert last.number == 59 or suffix == "avi"  # An AVI's frames have no times of their own.


@pytest.mark.parametrize("suffix", ["mkv", "avi", "mp4"])
def test_a_cut_between_two_frames_is_noticed_where_the_container_states_its_length(tmp_path, suffix):
    whole = noisy_video(path := tmp_path / f"v.{suffix}")
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][40]
    path.write_bytes(whole[: packet.pos - 8 * (suffix == "avi")])
    assert len(read_damaged(path)) == 40


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_gives_masks_and_times_as_a_player_shows_it(predictor, tmp_path, monkeypatch, rotation, mirrored):
    masks = [blocks(seed) for seed in range(4)]
    save_video(tmp_path / "10:30.mp4", masks, rotation, mirrored)
    monkeypatch.chdir(tmp_path)
    predict_files(predictor, "10:30.mp4", "out")
    found = rows(tmp_path / "out")
    assert [(int(row["frame"]), float(row["seconds"])) for row in found] == [(0, 0), (1, 0.2), (2, 0.4), (3, 0.6)]
    assert found[3]["mask"] == "masks/10:30/000003.png"
    for row, mask in zip(found, masks, strict=True):
        turned = np.rot90(mask, rotation // 90)
        assert np.array_equal(read_mask(tmp_path / "out" / row["mask"]), turned[:, ::-1] if mirrored else turned)


def test_overlays_of_a_video_are_a_video_too(predictor, tmp_path):
    masks = [blocks(seed)[:31, :47] for seed in range(4)]
    predict_files(predictor, save_video(tmp_path / "v.mkv", masks), tmp_path / "out", overlays=True)
    frames = list(read_frames(tmp_path / "out/overlays/v.mp4"))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.2, 0.4, 0.6])
    assert all(np.mean(frame.pixels.argmax(2) == blocks(seed)) > 0.9 for seed, frame in enumerate(frames))
    assert len(list((tmp_path / "out/overlays/v").glob("*.jpg"))) == 4


def test_the_decoder_stays_just_ahead_of_the_disk(predictor, tmp_path, monkeypatch):
    video, held = save_video(tmp_path / "v.mp4", [blocks(0)] * 40), []

    def counted(*arguments):
        for frame in read_frames(*arguments):
            held.append(frame.number - len(list(tmp_path.glob("out/masks/v/*.png"))))
            yield frame

    monkeypatch.setattr(batch, "read_frames", counted)
    assert predict_files(predictor, video, tmp_path / "out").frames == 40
    assert max(held) == batch.WORKERS


def test_a_stream_takes_a_video_or_a_camera_that_reuses_its_buffer(predictor, tmp_path):
    masks = [blocks(seed) for seed in range(8)]

    def camera():
        buffer = np.empty((32, 48, 3), np.uint8)
        for mask in masks:
            buffer[:] = COLORS[mask]
            yield buffer
        raise ConnectionError

    assert np.array_equal(list(predictor.stream(save_video(tmp_path / "v.mp4", masks))), masks)
    found = []
    with pytest.raises(ConnectionError):
        found.extend(predictor.stream(camera()))
    assert np.array_equal(found, masks)


def test_a_stream_fetches_one_frame_ahead_and_stops_when_it_is_closed(predictor):
    fetched, released = queue.SimpleQueue(), threading.Event()

    def camera():
        try:
            for number in range(100):
                fetched.put(number)
                yield COLORS[blocks(0)]
        finally:
            released.set()

    stream = predictor.stream(camera())
    next(stream)
    assert [fetched.get(timeout=60) for _ in range(2)] == [0, 1]
    stream.close()
    assert released.wait(60)
    assert fetched.empty()
