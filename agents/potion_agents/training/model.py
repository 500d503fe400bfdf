"""The network in training: which it is, its first weights, and the weights that it is saved as."""

from torch import nn

from potion_env import Rules

from ..loading import load_weights
from ..models import scorer_features_v2, torch_modules
from ..models.hybrid import ValueHybrid
from ..models.torch_networks import ScorerV1, ValueDesks, ValueMlp
from ..models.weights import Weights, require_variant, variant_name
from ..registry import FOR_ANY_VARIANT, VALUE_NETWORKS
from ..specs import split_import, split_settings
from ..user_code.code import Code
from ..user_code.names import in_full
from .plan import Plan
from .settings import written

_VALUE_CLASSES = dict(zip(VALUE_NETWORKS, (ValueDesks, ValueHybrid, ValueMlp), strict=True))


def names_network(given: str, network: str) -> bool:
    """Whether it is the same class, and any settings that are given are the network's."""
    (name, settings), (own_name, own) = split_settings(given), split_settings(network)
    same = (split_import(name) or name) == (split_import(own_name) or own_name)
    return same and own | settings == own


def _network_of(weights: Weights) -> str:
    """The `--network` that these weights belong to."""
    if weights.architecture == "hybrid":
        return f"hybrid:width={len(weights.tensors.get('scorer.action1.bias', ()))}"
    if weights.architecture != "scorer":
        return weights.network or weights.architecture
    if weights.features != scorer_features_v2.VERSION:
        return "scorer-v1"
    return f"scorer:width={len(weights.tensors.get('action1.bias', ()))}"


def _suits_any_variant(network: str) -> bool:
    return split_settings(network)[0] in (*FOR_ANY_VARIANT, *VALUE_NETWORKS)


def initial_weights(plan: Plan) -> Weights | None:
    if plan.settings.init is None:
        return None
    given = plan.network or written(plan.settings.network)  # which is the user's to import
    weights = load_weights(plan.settings.init, plan.allow_import or bool(given))
    if given and not names_network(given, _network_of(weights)):
        raise ValueError(f"{weights.source} holds the network {_network_of(weights)}, not {given}")
    if not _suits_any_variant(_network_of(weights)):
        require_variant(plan.rules[0], weights.trained_on, weights.source)
    if weights.imports and weights.code and not given:  # its folder's copy, if there is no other
        plan.code.add([(split_import(weights.imports) or ("",))[0]])
        plan.code.sources = weights.code.sources | plan.code.sources
    return weights


def choose_network(plan: Plan, init: Weights | None) -> str:
    """Its name, with all its settings."""
    spec = _network_of(init) if init else written(plan.values["network"])
    name, settings = split_settings(spec)
    for_values = plan.changed(network=None).values["network"] in VALUE_NETWORKS
    if for_values != (spec in VALUE_NETWORKS):
        wanted = " or ".join(VALUE_NETWORKS) if for_values else "a policy"
        raise ValueError(f"--algo {written(plan.settings.algo)} trains {wanted}, not {name}")
    variants = sorted({variant_name(each) for each in plan.rules})
    if len(variants) > 1 and not _suits_any_variant(spec):
        raise ValueError(
            f"{name} trains for one variant, not for {' and '.join(variants)}; "
            f"{', '.join(FOR_ANY_VARIANT)} can train for several"
        )
    return spec if for_values else in_full(name, torch_modules.class_of(name, plan.code), settings)


def build(spec: str, rules: list[Rules], code: Code, init: Weights | None = None) -> nn.Module:
    if spec in _VALUE_CLASSES:
        network: nn.Module = _VALUE_CLASSES[spec]()
    else:
        network = torch_modules.build(spec, rules, code)
    if init:
        players, own = (max(each.players for each in x) for x in (rules, init.trained_on))
        part = network.layers if isinstance(network, ScorerV1) else network  # saved with no critic
        source = init.source + f", made for {own} players," * (own != players)
        torch_modules.load_into(part, init.tensors, source)
    return network


def weights_of(network: nn.Module, plan: Plan, chances: bool) -> Weights:
    """`chances`: whether a policy's values were trained as logits of winning."""
    rules = tuple(dict.fromkeys(plan.rules))
    if isinstance(network, ScorerV1):
        return network.layers.weights(rules)
    if isinstance(network, ValueDesks | ValueMlp):
        return network.weights(rules)
    tensors, spec = torch_modules.tensors_of(network), str(plan.network)
    if (name := split_settings(spec)[0]) in ("scorer", "hybrid"):  # these play without torch
        return Weights(name, scorer_features_v2.VERSION, tensors, rules, chances=chances)
    features = torch_modules.FEATURES
    return Weights("torch", features, tensors, rules, network=spec, chances=chances, code=plan.code)
