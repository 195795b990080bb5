"""Defaults that the commands and the Python functions share."""

DEFAULT_MODEL = "xlmr"  # the encoder whose predictor values ship with the package

# The steps and the learning rate of the recipe `source`. With one label for each sentence,
# XLM-R-base starts to learn only after a few hundred steps, and the higher rate delays that.
WORD_RECIPE = 300, 7e-5
SENTENCE_RECIPE = 600, 2e-5
