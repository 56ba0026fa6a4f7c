"""Turns waveforms into the bytes of audio files."""

from __future__ import annotations

import io
import struct
import warnings
from argparse import Namespace

import torch

from tabcollate.byteformer._files import as_tokens, require
from tabcollate.byteformer._options import Section
from tabcollate.byteformer._rows import (
    Batch,
    Rows,
    as_tensor,
    copy_rows,
    get,
    located,
    replaced,
    whole_number,
)
from tabcollate.errors import CollateError, CollateTypeError, CollateWarning, quote

_AUDIO = ("samples", "audio")
_RATE = ("metadata", "audio_fps")
_WAV_SUBTYPES = {"float32": "FLOAT", "int32": "PCM_32", "int16": "PCM_16", "uint8": "PCM_U8"}
_MP3 = "MPEG_LAYER_III"
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MOST_OVERSHOOT = 2  # louder audio is on another scale, and clipping would ruin it
_MAX_RATE = 2**29 - 1  # a WAV header holds the bytes per second in 32 bits


def apply_torchaudio_save(batch: Batch, opts: Namespace) -> Rows:
    """Replaces each clip with the int32 bytes of its mono WAV or MP3 file. Needs soundfile.

    A sample `x` is scaled in float32 and truncated: to `x * (2**31 - 1)` for int32, `x * 32767` for
    int16, and `(x + 1) * 255 / 2` for uint8. Only a float32 WAV keeps values outside [-1, 1]. The
    others clip them with a warning, and refuse any beyond [-2, 2]. MP3 takes only its nine standard
    rates.

    Args:
        batch: A dict per row. `["samples"]["audio"]` holds floats of shape `[1, n]` or `[2, n]`,
            and `["metadata"]["audio_fps"]` is the sample rate.
        opts: Has these options under `audio_augmentation.torchaudio_save`. `enable` turns the step
            on. `format` is "wav" (the default) or "mp3". `encoding_dtype` is a WAV's: "float32"
            (the default), "int32", "int16" or "uint8".

    Examples:
        >>> opts = Namespace(**{"audio_augmentation.torchaudio_save.enable": True})
        >>> clip = {"samples": {"audio": torch.zeros(1, 8)}, "metadata": {"audio_fps": 8000}}
        >>> (row,) = byteformer.apply_torchaudio_save([clip], opts)
        >>> bytes(row["samples"]["audio"][:4].tolist())
        b'RIFF'
    """
    options = Section(opts, "audio_augmentation.torchaudio_save")
    rows = copy_rows(batch)
    if not options.flag("enable"):
        return rows
    if options.choice("format", "wav", ("wav", "mp3")) == "mp3":
        subtype = _MP3
    else:
        subtype = _WAV_SUBTYPES[options.choice("encoding_dtype", "float32", _WAV_SUBTYPES)]
    for number, row in enumerate(rows):
        with located(_AUDIO, number):
            wave = _mono(as_tensor(get(row, _AUDIO)))
            if subtype == _MP3 and not len(wave):
                raise CollateError("an MP3 file can't be empty. Drop the clip, or use 'wav'.")
            if subtype != "FLOAT" and (wave.abs() > _MOST_OVERSHOOT).any():
                raise CollateError(
                    f"the audio reaches {wave.abs().max():g}, but this format holds only [-1, 1]. "
                    "Scale it, or save it as a float32 WAV."
                )
        with located(_RATE, number):
            rate = _check_rate(whole_number(get(row, _RATE)), subtype)
        if subtype != "FLOAT" and (wave.abs() > 1).any():
            # Resampling overshoots a little, so this must not stop a run.
            warnings.warn(
                "column 'samples.audio': values outside [-1, 1] were clipped. "
                "Scale the audio, or save it as a float32 WAV.",
                CollateWarning,
                stacklevel=2,
            )
            wave = wave.clamp(-1, 1)
        rows[number] = replaced(row, _AUDIO, as_tokens(_file(wave, rate, subtype)))
    return rows


def _mono(audio: torch.Tensor) -> torch.Tensor:
    if audio.ndim != 2 or len(audio) not in (1, 2):
        raise CollateError(
            f"expected audio of shape [1, n] or [2, n] but found shape {list(audio.shape)}. "
            "Put one or two channels first."
        )
    if not audio.is_floating_point():
        raise CollateTypeError(f"expected floats but found {audio.dtype}. Scale them to [-1, 1].")
    wave = audio.detach().to("cpu", torch.float32).mean(0)
    if not wave.isfinite().all():
        raise CollateError("the audio holds NaN or infinity. Replace them, or drop the clip.")
    return wave


def _check_rate(rate: int, subtype: str) -> int:
    if not 0 < rate <= _MAX_RATE:
        raise CollateError(f"{quote(rate)} is not a sample rate. Give the samples per second.")
    if subtype == _MP3 and rate not in _MP3_RATES:
        raise CollateError(f"MP3 has no rate of {rate}. Resample to one of {_MP3_RATES}.")
    return rate


def _file(wave: torch.Tensor, rate: int, subtype: str) -> bytes:
    file = io.BytesIO()
    require("soundfile", "soundfile").write(
        file,
        _samples(wave, subtype).numpy(),
        rate,
        subtype=subtype,
        format="MP3" if subtype == _MP3 else "WAV",
    )
    return _plain_float_wav(file.getvalue()) if subtype == "FLOAT" else file.getvalue()


def _samples(wave: torch.Tensor, subtype: str) -> torch.Tensor:
    """Integers are scaled in float32 and truncated, as in cvnets. libsndfile would round."""
    if subtype == "PCM_16":
        return (wave * 32767).short()
    if subtype == "PCM_32":  # float32 rounds the factor up, so 1.0 would wrap
        return (wave * (2**31 - 1)).long().clamp(max=2**31 - 1).int()
    if subtype == "PCM_U8":  # soundfile takes no bytes, and writes the high byte of an int16
        return (((wave + 1) * 255 / 2).short() - 128) * 256
    return wave


def _plain_float_wav(file: bytes) -> bytes:
    """Drops libsndfile's PEAK chunk, whose time stamp would make equal clips unequal input."""
    chunks = {}
    start = 12
    while start < len(file):
        name, size = struct.unpack_from("<4sI", file, start)
        chunks[name] = file[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    # Formats other than PCM end this chunk with the size of an extension, which is 0.
    chunks[b"fmt "] = chunks[b"fmt "].ljust(18, b"\0")
    body = b"".join(_chunk(name, chunks[name]) for name in (b"fmt ", b"fact", b"data"))
    return _chunk(b"RIFF", b"WAVE" + body)


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body
