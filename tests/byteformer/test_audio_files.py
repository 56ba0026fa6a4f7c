import io
import struct
import wave

import numpy as np
import pytest
import soundfile
import torch

from tabcollate import CollateError, CollateWarning
from tabcollate.byteformer import apply_torchaudio_save


def clip(audio, rate=16000):
    return {"samples": {"audio": audio}, "metadata": {"audio_fps": rate}}


def tone(length, step=0.1):
    return 0.8 * torch.sin(torch.arange(length) * step)[None]


@pytest.fixture
def save(enable):
    def run(audio, rate=16000, **options):
        (row,) = apply_torchaudio_save([clip(audio, rate)], enable(torchaudio_save=options))
        tokens = row["samples"]["audio"]
        assert (tokens.dtype, tokens.ndim) == (torch.int32, 1)
        return bytes(tokens.tolist())

    return run


@pytest.mark.parametrize("length", [0, 1, 101])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        ("uint8", lambda x: (x + 1) * 255 / 2),
        ("int16", lambda x: x * 32767),
        ("int32", lambda x: x * np.float32(2**31 - 1)),
    ],
)
def test_pcm_holds_the_truncated_mean_of_the_channels(save, dtype, scale, length):
    stereo = torch.cat([tone(length), tone(length, 0.3)])
    with wave.open(io.BytesIO(save(stereo, 22050, encoding_dtype=dtype))) as file:
        assert file.getparams()[:4] == (1, np.dtype(dtype).itemsize, 22050, length)
        values = np.frombuffer(file.readframes(length), dtype)
    assert values.tolist() == scale(stereo.mean(0).numpy()).astype(dtype).tolist()


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("uint8", [0, 63, 127, 191, 255]),
        ("int16", [-32767, -16383, 0, 16383, 32767]),
        ("int32", [-(2**31), -(2**30), 0, 2**30, 2**31 - 1]),
    ],
)
def test_pcm_matches_worked_examples(save, dtype, expected):
    file = save(torch.tensor([[-1, -0.5, 0, 0.5, 1]]), encoding_dtype=dtype)
    assert np.frombuffer(file, dtype, 5, 44).tolist() == expected


@pytest.mark.parametrize("length", [0, 1, 101])
def test_the_default_is_an_exact_float_wav_with_no_time_stamp(save, length):
    audio = tone(length) * 3
    file = save(audio)
    header = struct.pack("<4sI4s", b"RIFF", 50 + 4 * length, b"WAVE")
    header += struct.pack("<4sIHHIIHHH", b"fmt ", 18, 3, 1, 16000, 64000, 4, 32, 0)
    header += struct.pack("<4sII4sI", b"fact", 4, length, b"data", 4 * length)
    assert file == header + audio.numpy().tobytes()
    assert soundfile.read(io.BytesIO(file))[0].tolist() == audio[0].tolist()


@pytest.mark.parametrize("rate", [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000])
def test_mp3_decodes_to_nearly_the_same_sound(save, rate):
    audio = tone(8000)
    file = save(audio, rate, format="mp3")
    with soundfile.SoundFile(io.BytesIO(file)) as sound:
        assert (sound.format, sound.samplerate, sound.channels) == ("MP3", rate, 1)
        assert np.abs(sound.read() - audio[0].numpy()).mean() < 0.02
    assert file == save(audio, rate, format="mp3")


@pytest.mark.parametrize("options", [{"encoding_dtype": "int16"}, {"format": "mp3"}])
def test_overshoot_is_clipped_and_audio_on_another_scale_is_refused(save, options):
    loud = tone(2000) / tone(2000).abs().max() * 1.2
    with pytest.raises(CollateError, match=r"column 'samples.audio', row 0.*Scale it"):
        save(loud * 32767, **options)
    with pytest.warns(CollateWarning, match="clipped"):
        file = save(loud, **options)
    assert file == save(loud.clamp(-1, 1), **options)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
def test_full_scale_does_not_wrap(save, dtype):
    file = save(torch.tensor([[1.0, -1.0]]), encoding_dtype=dtype)
    assert soundfile.read(io.BytesIO(file))[0].tolist() == pytest.approx([1, -1], abs=0.01)


@pytest.mark.parametrize("rate", [16000.0, np.int32(16000), torch.tensor(16000)])
def test_any_whole_number_is_a_rate(save, rate):
    assert save(tone(9).double().numpy(), rate) == save(tone(9))


@pytest.mark.parametrize(
    ("row", "column", "message"),
    [
        (clip(torch.zeros(9)), "samples.audio", r"shape \[9\]"),
        (clip(torch.zeros(9, 2)), "samples.audio", "channels first"),
        (clip(torch.zeros(1, 0)), "samples.audio", "empty"),
        (clip(torch.zeros(1, 9, dtype=torch.int16)), "samples.audio", "expected floats"),
        (clip(torch.tensor([[torch.inf]])), "samples.audio", "infinity"),
        (clip(tone(9), 0), "metadata.audio_fps", "not a sample rate"),
        (clip(tone(9), 2**40), "metadata.audio_fps", "not a sample rate"),
        (clip(tone(9), 8000.5), "metadata.audio_fps", "whole number"),
        (clip(tone(9), 96000), "metadata.audio_fps", "Resample"),
        ({"samples": {"audio": tone(9)}}, "metadata.audio_fps", "'metadata' is not among"),
        ({"samples": {"video": 1}}, "samples.audio", r"not among \['video'\]"),
        ({"samples": tone(9)}, "samples", "under the key 'audio'"),
    ],
)
def test_a_bad_clip_is_refused_with_its_row(enable, row, column, message):
    with pytest.raises(CollateError, match=message) as caught:
        apply_torchaudio_save([clip(tone(9)), row], enable(torchaudio_save={"format": "mp3"}))
    assert (caught.value.column, caught.value.row) == (column, 1)
