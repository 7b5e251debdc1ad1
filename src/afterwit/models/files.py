"""Fetches a local model once, and keeps it in the cache in a form that is ready to run."""

import hashlib
import json
import logging
import re
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock

from afterwit.errors import Unavailable
from afterwit.models.native import native

log = logging.getLogger("afterwit")

_FORMAT = 1  # of a cached folder; raise it when `bert.build` changes its output


def prepare(source: str, cache: Path) -> Path:
    """The cached folder for `source`, which is a hub repository or a folder of the same layout."""
    origin = Path(source).expanduser()
    name = source
    if origin.is_dir():
        # Files replaced in place are another model.
        files = sorted([*origin.glob("*.safetensors"), *origin.glob("**/model.onnx")])
        stamp = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
        name = f"{origin.resolve().name}-{hashlib.sha256(repr(stamp).encode()).hexdigest()[:8]}"
    elif not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise Unavailable(f"there is no folder {source}")
    folder = cache / "models" / f"{name.replace('/', '--')}-v{_FORMAT}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                unfinished = Path(f"{folder}.part")
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                _fill(unfinished, source)
                unfinished.rename(folder)
    return folder


def _fill(folder: Path, source: str) -> None:
    from afterwit.models import bert, tokenizer

    log.info("Preparing the model %s. This happens once.", source)
    config, vocabulary = _fetch(source, "config.json"), _fetch(source, "tokenizer.json")
    if not config or not vocabulary:
        raise Unavailable(f"{source} lacks config.json or tokenizer.json")
    shape = _read(config)
    if bert.supported(shape) and (weights := _fetch(source, "model.safetensors")):
        with native():
            bert.build(weights, shape, folder)
    elif weights := _fetch(source, "onnx/model.onnx") or _fetch(source, "model.onnx"):
        shutil.copyfile(weights, folder / "model.onnx")
    else:
        raise Unavailable(f"{source} has neither a BERT model.safetensors nor a model.onnx")
    pieces = _fetch(source, "sentencepiece.bpe.model")
    with native():
        tokenizer.prepare(vocabulary, pieces, folder)
    with weights.open("rb") as file:
        fingerprint = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    longest = min(512, shape.get("max_position_embeddings", 512))
    about = {
        "fingerprint": fingerprint,
        "max_length": _read(_fetch(source, "sentence_bert_config.json")).get("max_seq_length", longest),
        "first_token": _read(_fetch(source, "1_Pooling/config.json")).get("pooling_mode_cls_token", False),
    }
    (folder / "about.json").write_text(json.dumps(about))


def _read(path: Path | None) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path else {}


def _fetch(source: str, name: str) -> Path | None:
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
    return Path(hub.hf_hub_download(source, name))
