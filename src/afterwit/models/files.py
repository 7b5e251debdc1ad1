"""Fetches a local model once, and keeps it in the cache in a form that is ready to run."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from afterwit.errors import Unavailable
from afterwit.models.native import native

log = logging.getLogger("afterwit")

_FORMAT = 1  # of a cached folder; raise it when `bert.build` changes its output


def place(source: str, cache: Path, edition: str = "") -> Path:
    """Where the cache keeps `source`, which is a hub repository or a folder of the same layout."""
    origin = Path(source).expanduser()
    name = source
    if origin.is_dir():
        # Files replaced in place are another model.
        files = sorted([*origin.glob("*.safetensors"), *origin.glob("**/model.onnx")])
        stamp = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
        name = f"{origin.resolve().name}-{hashlib.sha256(repr(stamp).encode()).hexdigest()[:8]}"
    elif not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise Unavailable(f"there is no folder {source}")
    return cache / "models" / f"{name.replace('/', '--')}-v{_FORMAT}{edition}"


def prepare(source: str, cache: Path) -> Path:
    """The folder of an encoder or a reranker."""
    return filled(place(source, cache), lambda folder: _fill(folder, source))


def filled(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Make a folder once, whole or not at all, however many processes want it."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                unfinished = Path(f"{folder}.part")
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                fill(unfinished)
                unfinished.rename(folder)
    return folder


def _fill(folder: Path, source: str) -> None:
    from afterwit.models import bert, tokenizer

    log.info("Preparing the model %s. This happens once.", source)
    config, vocabulary = fetch(source, "config.json"), fetch(source, "tokenizer.json")
    if not config or not vocabulary:
        raise Unavailable(f"{source} lacks config.json or tokenizer.json")
    shape = _read(config)
    if bert.supported(shape) and (weights := fetch(source, "model.safetensors")):
        with native():
            bert.build(weights, shape, folder)
    elif weights := fetch(source, "onnx/model.onnx") or fetch(source, "model.onnx"):
        shutil.copyfile(weights, folder / "model.onnx")
    else:
        raise Unavailable(f"{source} has neither a BERT model.safetensors nor a model.onnx")
    pieces = fetch(source, "sentencepiece.bpe.model")
    with native():
        tokenizer.prepare(vocabulary, pieces, folder)
    longest = min(512, shape.get("max_position_embeddings", 512))
    about = {
        "fingerprint": fingerprint(weights),
        "max_length": _read(fetch(source, "sentence_bert_config.json")).get("max_seq_length", longest),
        "first_token": _read(fetch(source, "1_Pooling/config.json")).get("pooling_mode_cls_token", False),
    }
    (folder / "about.json").write_text(json.dumps(about))


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _read(path: Path | None) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path else {}


def fetch(source: str, name: str) -> Path | None:
    """A file of the model, or None if the model has no such file."""
    origin = Path(source).expanduser()
    if origin.is_dir():
        return origin / name if (origin / name).exists() else None

    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(source, name)
    if isinstance(cached, str):
        return Path(cached)
    # Asked apart from the download: mirrors report a missing file in the same way as an outage.
    if name not in hub.list_repo_files(source):
        return None
    if name.endswith((".safetensors", ".onnx")):
        size = hub.get_hf_file_metadata(hub.hf_hub_url(source, name)).size or 0
        log.warning("Downloading the model %s (%d MB). This happens once.", source, size / 1e6)
    return Path(hub.hf_hub_download(source, name))
