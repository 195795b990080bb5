"""Detect text that is in another language than the one it was given for."""

from langscout.core.languages import are_related_varieties, get_base_language
from langscout.predictors.inputs import LanguageData
from langscout.predictors.trigrams import compute_affinities, get_profile, load_profiles

MIN_LEAD = 0.08  # of the nearest language's similarity over that of the claimed language
MIN_SIMILARITY = 0.8  # to the nearest language, if the claimed language has no profile


def detect_other_language(text: LanguageData) -> str | None:
    """Return the catalogued language that `text` is clearly closer to than to its own, if any."""
    profiles = list(load_profiles().values())
    similarities: dict[str, float] = {}
    for profile, x in zip(profiles, compute_affinities(get_profile(text), profiles), strict=True):
        language = get_base_language(profile.language)
        similarities[language] = max(similarities.get(language, 0), x)
    claimed, nearest = (
        get_base_language(text.language),
        max(similarities, key=similarities.__getitem__),
    )
    threshold = similarities[claimed] + MIN_LEAD if claimed in similarities else MIN_SIMILARITY
    if similarities[nearest] < threshold or are_related_varieties(claimed, nearest):
        return None
    return nearest
