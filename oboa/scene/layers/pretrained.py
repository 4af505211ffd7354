"""A pretrained image network, built by timm's own code and filled from a safetensors file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import OboaError
from oboa.runtime.keys import key_of, stamp_of

_FILES = ("config.json", "model.safetensors")
_FROM_FOLDER = f"give network= a folder that holds a timm model's {' and '.join(_FILES)}."


def require_extra() -> None:
    if not all(find_spec(package) for package in ("timm", "torch")):
        raise OboaError(
            'embedding() needs the extra oboa[deep]. In the folder of oboa, run: pip install ".[deep]"'
        )


@dataclass(frozen=True)
class PretrainedNetwork:
    """`source` is a folder, or a model's name on the Hugging Face hub. It is loaded when first needed."""

    source: Path | str
    device: str

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's workers load the weights themselves."""
        return {"source": self.source, "device": self.device}

    @property
    def key(self) -> str:
        is_folder = isinstance(self.source, Path)
        return key_of([stamp_of(file) for file in self._files()] if is_folder else self.source, self.device)

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Load the weights, and give each tile one core, so that the number of workers changes no result."""
        import torch

        _, threads = self.loaded, torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def features(self, image: np.ndarray, cells: int) -> np.ndarray:
        """Features on a square of cells, as (features, cells, cells), for an RGB square with values 0 to 1.

        They are those three quarters of the way through the network, and then those at its end.
        """
        import torch
        from torch.nn.functional import interpolate

        module, centre, spread = self.loaded
        stages = len(module.feature_info)
        taken = sorted({max(round(0.75 * stages), 1) - 1, stages - 1})
        side = cells * module.feature_info[taken[0]]["reduction"]
        with torch.inference_mode():
            pixels = torch.from_numpy(np.nan_to_num((image - centre) / spread))[None].to(self.device)
            pixels = interpolate(pixels, (side, side), mode="bicubic", antialias=True)
            maps = module.forward_intermediates(pixels, indices=taken, norm=True, intermediates_only=True)
            return (
                torch.cat([interpolate(each, (cells, cells), mode="bilinear")[0] for each in maps])
                .cpu()
                .numpy()
            )

    @cached_property
    def loaded(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """The module, and the mean and deviation of the colours that it was trained on."""
        import timm
        import torch
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        if self.device != "cpu" and not getattr(torch, self.device).is_available():
            raise OboaError(f"torch finds no {self.device} device on this machine. Leave device= out.")
        settings_file, weights_file = self._files()
        try:
            settings = json.loads(settings_file.read_text(encoding="utf-8"))
            # Only a name that timm knows is taken from the file, so the file can make nothing else be loaded.
            architecture = settings["architecture"]
            if architecture not in timm.list_models():
                raise ValueError(f"timm has no architecture '{architecture}'")
            options: dict[str, Any] = {"num_classes": int(settings.get("num_classes", 0))}
            try:
                module = timm.create_model(architecture, dynamic_img_size=True, **options)
            except TypeError:  # Convolutional networks take any size as they are.
                module = timm.create_model(architecture, **options)
            if not hasattr(module, "forward_intermediates"):
                raise ValueError("it gives no maps of features")
            module.load_state_dict(load_file(weights_file))
            colours = np.array([settings["pretrained_cfg"][name] for name in ("mean", "std")], np.float32)
            centre, spread = colours.reshape(2, 3, 1, 1)
        except (LookupError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise OboaError(
                f"Cannot use the network '{self.source}' ({cause}). Name a timm model for RGB."
            ) from error
        return module.eval().to(self.device), centre, spread

    def _files(self) -> list[Path]:
        if isinstance(self.source, Path):
            if missing := [name for name in _FILES if not (self.source / name).is_file()]:
                raise OboaError(
                    f"{self.source} has no {missing[0]}. Other formats can run code, so {_FROM_FOLDER}"
                )
            return [self.source / name for name in _FILES]
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import HfHubHTTPError

        try:
            return [Path(hf_hub_download(self.source, name)) for name in _FILES]
        except (HfHubHTTPError, OSError, ValueError) as error:
            raise OboaError(
                f"The network '{self.source}' is no folder, and its weights cannot be fetched from the "
                f"Hugging Face hub. Check its name and the connection, or {_FROM_FOLDER}"
            ) from error
