"""Find a model's files, and read the settings that sentence-transformers keeps among them."""

import contextlib
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from l3m_fast.extras import require

# In order of preference. Quantised exports are left out: they trade away accuracy.
WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
SETTINGS = (
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "1_Pooling/config.json",
)
MODULES = {"Transformer", "Pooling", "Normalize"}


class UnusableModel(ValueError):
    """The model was found, but cannot be run."""


@dataclass(frozen=True)
class ModelFiles:
    """A model's folder, under the name by which the user asked for it."""

    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        """The folder of that name, or else the hub's model: from its cache, if it is there."""
        folder = Path(name).expanduser()
        return cls(name, folder if name and folder.is_dir() else _download(name))

    def refusal(self, reason: str) -> UnusableModel:
        return UnusableModel(f"cannot use the embedding model {self.name!r}: {reason}")

    def first_of(self, *names: str) -> Path:
        for name in names:
            if (self.folder / name).is_file():
                return self.folder / name
        raise self.refusal(f"it has no {' or '.join(names)}")

    def settings(self, name: str, shape: Any = dict) -> Any:
        """The content of a JSON file, empty if the model has no such file."""
        path = self.folder / name
        try:
            return msgspec.json.decode(path.read_bytes(), type=shape) if path.exists() else shape()
        except msgspec.DecodeError as error:
            raise self.refusal(f"{name}: {error}") from error

    def digest(self) -> str:
        weights, whole = self.first_of(*WEIGHTS), hashlib.sha256()
        for path in (weights, Path(f"{weights}_data"), *(self.folder / name for name in SETTINGS)):
            if path.is_file():
                with path.open("rb") as file:
                    whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()

    def max_tokens(self) -> int:
        stated = self.settings("sentence_bert_config.json").get("max_seq_length")
        positions = self.settings("config.json").get("max_position_embeddings", 512)
        tokens = stated or self.settings("tokenizer_config.json").get("model_max_length", positions)
        return int(min(tokens, positions))

    def prompt(self) -> str:
        """The text that the model wants before every input."""
        settings = self.settings("config_sentence_transformers.json")
        return str(settings.get("prompts", {}).get(settings.get("default_prompt_name"), ""))

    def pooling(self) -> list[str]:
        """The ways in which token vectors become one vector; several are concatenated."""
        for module in self.settings("modules.json", list[dict[str, Any]]):
            kind = str(module.get("type")).rpartition(".")[2]
            if kind not in MODULES:
                raise self.refusal(f"its {kind} module is not supported")
        settings = self.settings("1_Pooling/config.json")
        modes = settings.get("pooling_mode") or [
            key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
            for key, chosen in settings.items()
            if key.startswith("pooling_mode_") and chosen
        ]
        return [modes] if isinstance(modes, str) else modes or ["mean"]


def _download(name: str) -> Path:
    hub, bars = require("huggingface_hub", "embed"), require("huggingface_hub.utils", "embed")

    class SlowOnly(bars.tqdm):  # type: ignore[misc,name-defined]
        """Shows a real download, and nothing for a model that is already here."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "delay": 2})

    def fetch(weights: str, **options: Any) -> Path:
        """Many models ship several formats, so ask for one at a time."""
        wanted = [*SETTINGS, weights, f"{weights}_data"]
        return Path(hub.snapshot_download(name, allow_patterns=wanted, **options))

    for weights in WEIGHTS:
        with contextlib.suppress(OSError, ValueError):
            if _is_whole(folder := fetch(weights, local_files_only=True), weights):
                return folder
    try:
        for weights in WEIGHTS:
            if ((folder := fetch(weights, tqdm_class=SlowOnly)) / weights).exists():
                break
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"the embedding model {name!r} is not a folder, and the hub did not supply it: {reason}"
        ) from error
    return folder


def _is_whole(snapshot: Path, weights: str) -> bool:
    """Whether a cached model has all that we read.

    The hub's client checks that, where it has kept the repository's list of files. Otherwise
    `transformers` may have fetched the safetensors alone, without the pooling settings.
    """
    listed = (snapshot.parents[1] / "trees" / f"{snapshot.name}.json").exists()
    pooling = [] if listed or weights.endswith(".onnx") else ["modules.json"]
    return all((snapshot / name).exists() for name in (weights, "tokenizer.json", *pooling))
