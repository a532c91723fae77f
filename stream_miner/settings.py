"""From a TOML file to a `Config`, or to one message that names the key and the cure."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

import stream_miner.miners.registry  # noqa: F401 (it tells `Config` the kinds of miner)
from stream_miner.config.miners import SETTINGS_OF_KIND, MinerSettings
from stream_miner.config.section import Section
from stream_miner.config.top_level import Config
from stream_miner.errors import InputError

type ConfigSource = Config | Mapping[str, Any] | Path | str | None


def read_settings(source: ConfigSource = None) -> Config:
    """`source` is a TOML file, the tables of one, or nothing for the defaults. No other file is read."""
    if isinstance(source, Config):
        return source
    is_file = isinstance(source, Path | str)
    origin = str(source) if is_file else "configuration"
    try:
        if isinstance(source, Path | str):
            source = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
        tables = dict(source or {})
        for key in tables.keys() - Config.model_fields.keys():  # pydantic would obey keys such as _env_file
            raise InputError(f"{origin}: {key}: {_unknown_key(key)}")
        config = Config.of(tables)
    except OSError as error:
        raise InputError(f"{origin}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{origin}: not UTF-8 TOML: {error}") from None
    except SettingsError as error:
        raise InputError(f"environment: {error}; name a key inside the table, as in WINDOW__SIZE") from None
    except ValidationError as error:
        raise InputError(f"{origin}: {_explain(error.errors()[0], tables)}") from None
    config._file = Path(origin) if is_file else None
    return config


def _explain(problem: ErrorDetails, tables: Mapping[str, Any]) -> str:
    path = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        is_miners_key = len(path) == 3 and path[0] == "miners"
        cure = _unknown_key(path[-1]) + (_keys_of_kind(tables, path[1]) if is_miners_key else "")
    elif problem["type"] == "string_pattern_mismatch":
        cure = "use up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit"
    else:
        cure = problem["msg"].removeprefix("Value error, ")
    key = ".".join(part for part in path if "[" not in part and part not in ("int", "constrained-int"))
    return f"{key}: {cure}" if key else cure


def _unknown_key(key: str) -> str:
    models: list[type[BaseModel]] = [Config, *_sections(Section)]
    known = {field.alias or name for model in models for name, field in model.model_fields.items()}
    if key in known:
        return "this key belongs in another table, or to another kind of miner"
    nearest = difflib.get_close_matches(key, known, n=1)
    return f"unknown key; did you mean {nearest[0]!r}?" if nearest else "unknown key"


def _keys_of_kind(tables: Mapping[str, Any], miner: str) -> str:
    """Nothing if the environment gave the kind."""
    kind = tables.get("miners", {}).get(miner, {}).get("kind")
    if kind not in SETTINGS_OF_KIND:
        return ""
    fields = SETTINGS_OF_KIND[kind].model_fields
    own = [field.alias or name for name, field in fields.items() if name not in MinerSettings.model_fields]
    return f" (the keys of {kind!r} are {', '.join(own)})"


def _sections(base: type[Section]) -> list[type[Section]]:
    return [model for child in base.__subclasses__() for model in (child, *_sections(child))]
