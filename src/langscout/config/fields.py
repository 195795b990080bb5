"""The field types and the base class of the sections of params.yaml."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from langscout.core.choices import format_unknown_choice


def coerce_to_list(value: Any) -> Any:
    """Split a string at commas, and wrap any other scalar in a list."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list) else [value]


def _require_distinct(values: list[Any]) -> list[Any]:
    if duplicates := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"{duplicates[0]} is listed twice.")
    return values


def _require_directory_name(name: str) -> str:
    if not (name[:1].isalnum() and all(c.isalnum() or c in "_.-" for c in name)):
        raise ValueError(f"{name!r} must start with a letter or digit, and may also hold _ . and -")
    return name


type DistinctList[T] = Annotated[
    list[T], BeforeValidator(coerce_to_list), AfterValidator(_require_distinct)
]
Name = Annotated[str, AfterValidator(_require_directory_name)]
Names = DistinctList[str]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    """An immutable mapping in params.yaml. An unknown key is an error that lists the valid ones."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError(f"expected keys such as {', '.join(cls.model_fields)}; got {value!r}.")
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(format_unknown_choice("key", key, cls.model_fields))
        return value
