"""Load a pretrained encoder's configuration, tokenizer and weights."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from torch import Tensor, nn

from langscout.core.types import EncoderSpec
from langscout.engine import hub
from langscout.engine.attention import ATTENTION
from langscout.engine.hardware import limit_onednn_cache, select_device
from langscout.engine.mlm_head import extract_mlm_head
from langscout.engine.model_types import require_supported_model
from langscout.engine.packing import ARCHITECTURES
from langscout.engine.tokenizer import load_tokenizer
from langscout.engine.windows import WindowBuilder
from langscout.errors import UserError

PRETRAINED_HEAD_PREFIX = "head."  # ModernBERT's classifiers reuse these layers of the MLM head


class Encoder:
    """A pretrained encoder. Python code in its repository is never executed.

    Args:
        spec: The encoder's Hub id or directory, and its revision.
        device: The device of the loaded models. By default, `select_device()`.

    Attributes:
        config: The transformers configuration.
        tokenizer: The transformers tokenizer; see `load_tokenizer`.
        window_builder: Converts text to windows of at most the encoder's maximum length.
        graphs: Whether training uses CUDA graphs.
    """

    def __init__(self, spec: EncoderSpec, device: torch.device | None = None) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Otherwise, loading a pytorch_model.bin asks a Hub service to convert that repository.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
        limit_onednn_cache()
        self.spec = spec
        self.device = device or select_device()
        self.config: Any = self._load_cache_first(self._load_config, bool)
        require_supported_model(spec.id, self.config)
        self.tokenizer = self._load_cache_first(
            lambda offline: load_tokenizer(spec, self.config, offline), hub.has_complete_tokenizer
        )
        self.graphs = self.device.type == "cuda" and self.config.model_type in ARCHITECTURES
        # Tokenizers often leave model_max_length unset, so the position table sets the limit.
        # RoBERTa-style tables reserve two rows.
        self.window_builder = WindowBuilder(self.tokenizer, self.config.max_position_embeddings - 2)

    def load(self, auto_class: Any, **settings: Any) -> tuple[Any, set[str]]:
        """Load the weights into a model.

        Args:
            auto_class: A transformers auto class, such as `AutoModelForTokenClassification`.
            settings: Configuration values to override. `num_hidden_layers` keeps the first layers.

        Returns:
            The float32 model on `self.device` in evaluation mode, and the names of the parameters
            that training must initialize: those absent from the checkpoint, and a classifier's
            task-specific layers even if the checkpoint has them.
        """
        if self.config.model_type in ARCHITECTURES:
            settings["attn_implementation"] = ATTENTION
        if "num_hidden_layers" in settings and getattr(self.config, "layer_types", None):
            settings["layer_types"] = self.config.layer_types[: settings["num_hidden_layers"]]

        def load_model(local_files_only: bool) -> tuple[Any, dict[str, Any]]:
            model, report = auto_class.from_pretrained(
                self.spec.id,
                revision=self.spec.revision,
                local_files_only=local_files_only,
                trust_remote_code=False,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
                **settings,
            )
            return model, report

        model, report = self._load_cache_first(load_model, lambda x: bool(x & hub.WEIGHT_FILES))
        prefix = "" if model.base_model is model else model.base_model_prefix + "."
        new_names = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        if missing := sorted(n for n in new_names if n.startswith(prefix) and "pooler" not in n):
            raise UserError(
                f"The weights of {self.spec.id} do not match its config.json: {missing[0]} is "
                "missing or has another shape."
            )
        if auto_class is not transformers.AutoModelForMaskedLM:
            pretrained_prefixes = prefix, PRETRAINED_HEAD_PREFIX
            new_names.update(
                name
                for name, _ in model.named_parameters()
                if not name.startswith(pretrained_prefixes)
            )
        return model.to(self.device).eval(), new_names

    def load_mlm_head(self) -> tuple[nn.Module, Tensor] | None:
        """Load the pretrained masked-language-model head, without a second embedding table.

        Returns:
            The result of `extract_mlm_head`, in float32 on `self.device`. None if the checkpoint
            has no such head.
        """
        if type(self.config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return None
        model, new_names = self.load(transformers.AutoModelForMaskedLM, num_hidden_layers=1)
        return None if new_names else extract_mlm_head(model)

    def _load_config(self, local_files_only: bool) -> Any:
        return transformers.AutoConfig.from_pretrained(
            self.spec.id,
            revision=self.spec.revision,
            local_files_only=local_files_only,
            trust_remote_code=False,
        )

    def _load_cache_first[T](
        self, load: Callable[[bool], T], is_cached: Callable[[set[str]], bool]
    ) -> T:
        """Call `load(local_files_only)`, offline first if `is_cached(names of cached files)`.

        Online, transformers asks the Hub for optional files even when everything is cached, and
        retries each request if the Hub is unreachable.
        """
        with self._convert_errors():
            if is_cached(hub.list_cached_files(self.spec)):
                with suppress(OSError):  # for example, a shard of the weights is not cached
                    return load(True)
            return load(False)

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except (SafetensorError, UnpicklingError) as error:
            raise UserError(
                f"The weights of {self.spec.id} are damaged, or hold more than tensors. Download "
                f"or save them again.\n{error}"
            ) from error
        except (OSError, ValueError, StrictDataclassError) as error:
            raise UserError(hub.format_load_error(self.spec.id, error)) from error
