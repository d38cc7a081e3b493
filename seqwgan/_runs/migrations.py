"""Brings the checkpoints of earlier releases to today's format, one format at a time.

Nothing else knows of old formats. Each step works on plain dicts and imports nothing of ours, so it
stays right as the classes change.
"""

import contextlib
import copy
import functools
import math
import operator
import re
from typing import Any

Values = dict[str, Any]

# The keys that each format added, with the values that behave as the one before it did.
_KEYS_OF_2 = {
    "model.generator.anchors": 0,
    "model.generator.shaped": False,
    "model.generator.calibrated": False,
    "optim.eps": 1e-8,
}
_KEYS_OF_3 = {
    "model.generator.kind": "direct",
    "model.generator.prior_components": 0,
    "model.segment_length": 64,
    "likelihood": {"warm_start": 0.0, "prior": 0.0, "critic_weight": 1.0},
    "optim.critic_lr": None,
    "optim.generator_lr": None,
    "loss.kind": "wasserstein",
    "eval.score": "features",
    "eval.sequences": 2000,
    "data.clip": True,
    "data.reader_version": 1,
    **{
        f"data.{key}": None
        for key in ("layout", "encoding", "missing_values", "kinds", "ignore_rules")
    },
}
_KEYS_OF_4 = {
    "data.confidential": False,
    "data.known_columns": None,
    "model.generator.mapped": False,
    "model.critic.bidirectional": False,
    "model.critic.by_columns": False,
    "model.critic.constraint": None,
    "model.critic.clip_at": 0.01,
}
# Before format 3, series accepted these keys of the image sets, and ignored them.
_IMAGE_KEYS = {"root": None, "keep_labels": None, "mirror": None, "timeout": 15.0}
_IMAGE_KEYS |= {"pixels_per_step": 28, "image_size": 28}
_IMAGE_SETS = ("mnist", "fashion_mnist")
_ENOUGH, _LONE = 10, 2.5  # entities
_BOUNDS = ("static", "whole", "decimals", "values", "positive", "min", "max")


def upgraded(contents: Values) -> Values:
    """A checkpoint's contents, which are changed in place."""
    for step in (_to_2, _to_3, _to_4, _to_5)[contents["version"] - 1 :]:
        step(contents)
    return contents


def needs_seal(contents: Values) -> bool:
    """Format 1 had only the zip archive's own checksums."""
    return contents["version"] > 1


def is_own_event(tags: set[str]) -> bool:
    """Format 1's event files had no suffix of ours, and show themselves by this tag."""
    return "throughput/sequences_per_second" in tags


def upgraded_config(config: Values) -> Values:
    """A run's config.yaml, which states no format. It is changed in place."""
    data = config.get("data")
    if isinstance(data, dict) and ("reader_version" in data or "likelihood" not in config):
        with contextlib.suppress(KeyError, TypeError):  # checking the config names what it lacks
            _add_keys(config, _KEYS_OF_2 | _KEYS_OF_3)
            _config_to_4(config)
    with contextlib.suppress(KeyError, TypeError):
        _take_guides(config)
    return config


def _take_guides(config: Values) -> Values:
    """Only stored runs have a generator with guides, so their keys have left the config."""
    generator = config["model"]["generator"]
    guides = {key: generator[key] for key in ("level_size", "anchors", "shaped")}
    for key in guides:
        del generator[key]
    return guides


def _to_2(contents: Values) -> None:
    _add_keys(contents["config"], _KEYS_OF_2)
    contents["quantiles"] = None


def _to_3(contents: Values) -> None:
    _add_keys(contents["config"], _KEYS_OF_3)
    contents.setdefault("is_export", False)
    _add_keys(contents["data"], dict.fromkeys(("structure", "table", "fields")))


def _to_4(contents: Values) -> None:
    _to_3(contents)  # some files of that format lack keys that it gained late
    config, data, state = contents["config"], contents["data"], contents["state"]
    _config_to_4(config)
    generator, fields, scaling = config["model"]["generator"], data["fields"], data["scaling"]
    if fields is None and generator["kind"] == "autoregressive":  # it had too many columns
        generator["kind"] = "direct"

    contents["measured"] = {"quantiles": contents.pop("quantiles")}
    if generator["kind"] == "autoregressive":
        contents["measured"] = {"codecs": fields, "context": 0}
        _add_effects(state, fields)
        config["model"]["critic"]["score"] = "running"
        if "critic" in state:
            state["critic"] = state["critic_optimizer"] = None  # it had a critic of its own
    elif generator["kind"] == "direct":
        contents["measured"] |= {key: scaling[key] for key in ("spread", "rests")}
        if generator["level_size"] and not generator.get("_target_") and "generator" in state:
            _put_skip_before_level(state)
    if not data["image_shape"] or config["eval"]["score"] == "detection":  # the score has changed
        contents["score"] = None

    data["schema"] = _schema(data)
    for key in ("columns", "scaling", "structure", "table", "fields", "is_clipped"):
        data.pop(key, None)
    sequences = sum(count for _, _, count in data["groups"])
    data["entities"] = sequences if config["data"]["window"] is None else 0
    if not data["image_shape"]:
        _protect(contents, sequences)


def _to_5(contents: Values) -> None:
    """Bounds stand only in their columns, and the trainer's figures have left the generator."""
    data, state, measured = contents["data"], contents["state"], contents["measured"]
    schema, timeline = data["schema"], data["schema"]["timeline"] or {}
    schema["rules"] = [rule for rule in schema["rules"] if rule["kind"] not in _BOUNDS]
    data["is_split_by_season"] = "year" in timeline.get("cycles", ())
    for old, new in (("placing", "starts"), ("landing", "hours")):
        timeline[new] = timeline.pop(old, None)
    kept, config = {}, contents["config"]
    guides = _take_guides(config)
    if config["model"]["generator"]["kind"] == "direct" and guides["level_size"]:
        measured["guides"] = guides
    if config["eval"]["score"] == "auto" and not data["image_shape"]:
        config["eval"]["score"] = "detection"
    if "codecs" in measured:
        measured["codecs"] = list(map(_codec, measured["codecs"], schema["columns"]))
        for weights in (state[name] for name in ("average", "generator") if name in state):
            figures, factors = weights.pop("critic_figures"), weights.pop("prior_factors")
            drifts = weights["next.numbers.drifts"]
            weights["next.numbers.corrections"] = drifts.new_zeros(len(drifts), 2)
        names = "mean_lead", "spread", "least_loss", "harm"
        kept = {f"feedback.{name}": value for name, value in zip(names, figures, strict=False)}
        kept |= {"feedback.baselines": figures[4:], "prior.log_factors": factors}
    if "generator" in state:
        state["objective"] = kept


def _codec(codec: Values, column: Values) -> Values:
    """What it said of its column, in its own units, becomes a column in the data's."""
    exact, is_number = dict(codec.pop("exact", ())), not codec["levels"]

    def decoded(x: float | None) -> float | None:
        if x is None or x in exact:
            return exact.get(x)
        return math.sinh(x * codec["scale"] + codec["mean"]) * codec["width"] + codec["center"]

    if is_number and not (codec["direction"] or codec.get("period")):  # a second guard has gone
        (low, high), usual = codec.get("limits") or (-math.inf, math.inf), codec["usual_range"]
        codec["limits"] = [max(low, usual[0] - 3), min(high, usual[1] + 3)]
    values, masses, count = codec.pop("level_values"), codec.pop("masses"), codec.pop("levels")
    codec["column"] = {
        "name": column["name"],
        "levels": [] if is_number or values else list(map(str, range(count))),
        "static": codec.pop("static"),
        "known": codec.pop("known", False),
        "blanks": codec.pop("has_blanks"),
        "step": codec.pop("precision") or None,
        "offset": codec.pop("offset"),
        "low": decoded(codec.pop("lower")),
        "high": decoded(codec.pop("upper")),
        "masses": values or list(map(decoded, masses)),
        "discrete": bool(values),
        "period": codec.pop("period", None) or None,
    }
    return codec


def _add_keys(values: Values, added: Values) -> None:
    for key, value in added.items():
        *groups, name = key.split(".")
        functools.reduce(operator.getitem, groups, values).setdefault(name, copy.copy(value))


def _config_to_4(config: Values) -> None:
    """States the family, which followed from several keys."""
    _add_keys(config, _KEYS_OF_4)
    data, model = config["data"], config["model"]
    generator, is_images = model["generator"], data["name"] in _IMAGE_SETS
    if data.pop("reader_version") == 1 and not is_images:
        data |= _IMAGE_KEYS
    if any(group.get("_target_") for group in (generator, model["critic"], config["loss"])):
        generator["kind"] = "direct"
    elif is_images and generator["prior_components"] and not generator["level_size"]:
        generator["kind"] = "variational"


def _put_skip_before_level(state: Values) -> None:
    """The guided generator's parameters changed their order, which an optimiser's state goes by."""
    names = [name for name in state["generator"] if not name.startswith(("anchors.", "shaper."))]
    ordered = sorted(names, key=lambda name: name.startswith(("level.", "tell_level.")))
    optimizer = state["generator_optimizer"]
    optimizer["state"] = {ordered.index(names[k]): own for k, own in optimizer["state"].items()}


def _add_effects(state: Values, codecs: list[Values]) -> None:
    """Linear effects, drifts, bandwidths and the prior's factors are new. All start as zeros."""
    levels = sum(each["levels"] + each["has_blanks"] for each in codecs if each["levels"])
    numbers = sum(not each["levels"] for each in codecs)
    width, given = levels + 6 * numbers, state["average"]["first.shortcut"].shape[2]
    # Each new parameter's shape, and how the name of the old one after it begins.
    added = {
        "first.effects.on_level": ((levels, given + width), "next."),
        "first.effects.shortcut": ((3, numbers, given + width), "next."),
    }
    if levels:
        added["next.effects.on_level"] = ((levels, 2 * width), "rnn.")
        added["next.effects.shortcut"] = ((1, numbers, 2 * width), "rnn.")
    if optimizer := state.get("generator_optimizer"):
        names = [n for n in state["generator"] if not n.endswith(("slopes", "intercept", "errors"))]
        places = [[n.startswith(after) for n in names].index(True) for _, after in added.values()]
        moments = optimizer["state"].items()
        optimizer["state"] = {k + sum(k >= place for place in places): own for k, own in moments}
        optimizer["param_groups"][0]["params"] = list(range(len(names) + len(added)))
    for weights in (state[name] for name in ("generator", "average") if name in state):
        zeros = weights["first.to_levels"].new_zeros
        weights |= {name: zeros(shape) for name, (shape, _) in added.items()}
        weights |= {"prior_factors": zeros(2), "next.numbers.drifts": zeros(numbers, 1)}
        weights["critic_figures"] = zeros(()).new_tensor([0, 1] + [0] * 66)
        weights |= {f"{part}.numbers.bandwidth": zeros(()) for part in ("first", "next")}


def _schema(data: Values) -> Values:
    """Joins what the scaling, the structure and the table each said of a column."""
    structure, table = data["structure"], data["table"] or _plain_table(data)
    columns = structure["columns"] if structure else [{"name": name} for name in data["columns"]]
    statistics = {"mean": "center", "deviation": "scale", "least": "low", "greatest": "high"}
    for position, column in enumerate(columns):
        column |= {new: data["scaling"][old][position] for new, old in statistics.items()}
        if (role := column.pop("role", "value")) != "value":
            column |= {"kind": role, "scale": table["timeline"]["scale"]}
        elif data["image_shape"]:
            column |= {"low": 0.0, "high": 1.0}
        elif not structure:  # many rows had these values, but perhaps all of one person
            resting = data["scaling"]["rests"][position]
            ends = zip((column["least"], column["greatest"]), resting, strict=True)
            column["masses"] = [end for end, rests in ends if rests and float(f"{end:.1g}") == end]
    unlearned, header = [], [field["name"] for field in table["fields"]]
    for field in table["fields"]:
        source, position = field.pop("source"), field.pop("position", 0)
        field["literals"] = field.pop("values", [])
        if source != "matrix":
            unlearned.append(field | {"kind": "empty" if source == "blank" else source})
            continue
        kind = "category" if columns[position].get("levels") else "number"
        kind = field["scale"]["kind"] if field.get("scale") else kind
        columns[position] |= field | {"kind": kind}
    return {
        "columns": columns,
        "rules": structure["rules"] if structure else [],
        "unlearned": unlearned,
        "header": header,
        "timeline": table["timeline"],
        "first_id": table["first_id"],
    }


def _protect(contents: Values, sequences: int) -> None:
    """Takes out what is one entity's, as far as the stored statistics show that."""
    data, codecs = contents["data"], contents["measured"].get("codecs")
    schema, rows = data["schema"], sum(length * count for _, length, count in data["groups"])
    for column in (*schema["columns"], *schema["unlearned"]):
        if column.get("categories"):
            column["categories"] = [k for k in column["categories"] if k in column["literals"]]
    for position, column in enumerate(schema["columns"]):
        if column.get("levels"):
            continue
        if sequences >= _ENOUGH and (masses := _stand_in(column, sequences, rows)) is not None:
            value = masses[0] if masses else 0.0
            column |= dict.fromkeys(("mean", "least", "greatest"), value)
            column |= dict.fromkeys(("decimals", "step", "low", "high"))
            column |= {"withheld": True, "masses": masses, "deviation": 0.0, "offset": 0.0}
            column |= {"positive": False, "discrete": False}
            schema["rules"] = [rule for rule in schema["rules"] if position not in rule["columns"]]
            _forget_in_placing(schema["timeline"] and schema["timeline"]["placing"], position)
            if codecs:
                codecs[position] |= {"center": value, "width": 1.0, "mean": 0.0, "scale": 1.0}
                codecs[position] |= {"precision": 0.0, "offset": 0.0, "exact": []}
                codecs[position]["level_values"] = [value] * len(codecs[position]["level_values"])
        elif not contents["is_export"]:
            natural = (0, column.get("low"), column.get("high"), *column.get("masses", ()))
            for end in (end for end in ("least", "greatest") if column[end] not in natural):
                column[end] = _blurred(column[end], column["mean"])
    if data["entities"] >= _ENOUGH:
        _hide_lone_lengths(data["groups"])


def _forget_in_placing(placing: Values | None, position: int) -> None:
    if placing and position in placing["columns"]:
        place, cycle = placing["columns"].index(position), placing.get("cycle") or {}
        for means in (*placing["means"], *cycle.get("changes", ())):
            means[place] = 0.0
        for spreads in (*placing["spreads"], *([cycle["spreads"]] if cycle else ())):
            spreads[place] = 1.0


def _stand_in(column: Values, sequences: int, rows: int) -> list[float] | None:
    """What a column shows in place of values that one or two entities had: blanks, or one value."""
    if chances := column.get("blank_chances"):
        first, _, after_blank = chances
        if sequences * (1 - first) + (rows - sequences) * (1 - after_blank) < _LONE:
            return []
    for end in (column["least"], column["greatest"]):
        # If all but a share p of the values lie at one end, the mean is about √p deviations away.
        records = sequences if column.get("static") else rows
        is_lone = records * (column["mean"] - end) ** 2 < _LONE * column["deviation"] ** 2
        if is_lone and end in (0, *column.get("masses", ())):
            return [end]
    return None


def _blurred(value: float, center: float) -> float:
    if value == center:
        return value
    level = math.floor(32 * math.log2(abs(value - center))) - 0.5
    return center + math.copysign(2 ** (level / 32), value - center)


def _hide_lone_lengths(groups: list[list[int]]) -> None:
    """Those far beyond all others. A group with no sequences keeps the networks' size."""
    lengths = sorted(length for _, length, count in groups for _ in range(min(count, 3)))
    usual, longest = lengths[-3], lengths[-1]
    if longest > 1.5 * usual:
        for group in groups:
            group[1] = min(group[1], usual)
        groups.append([groups[-1][0], longest, 0])


def _plain_table(data: Values) -> Values:
    """The layout that data without a table had: id, step, perhaps label, and the columns."""
    prefix, taken, classes = "", {name.casefold() for name in data["columns"]}, data["classes"]
    while any(prefix + role in taken for role in ("id", "step", "label")):
        prefix += "_"
    fields: list[Values] = [
        {"name": prefix + role, "source": role, "dtype": "int64"} for role in ("id", "step")
    ]
    if classes:
        are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes)
        dtype, values = ("int64", classes) if are_whole else ("str", list(map(repr, classes)))
        fields.append(
            {"name": f"{prefix}label", "source": "label", "dtype": dtype, "values": values}
        )
    dtype = "float32" if data["image_shape"] else "float64"
    for position, name in enumerate(data["columns"]):
        fields.append({"name": name, "source": "matrix", "dtype": dtype, "position": position})
    return {"fields": fields, "timeline": None, "first_id": 0}
