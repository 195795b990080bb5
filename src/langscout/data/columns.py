"""The recognised names of table columns and JSON keys, case-folded, in order of preference."""

from langscout.data.documents import ReadContext

TEXT_NAMES = ("text", "tweet", "sentence")
WORD_LIST_NAMES = ("words", "tokens")
WORD_NAMES = ("word", "token", "form", *WORD_LIST_NAMES)  # in a table with a row for each word
SENTENCE_ID_NAMES = ("sentence_id", "sent_id", "sentence #", "sentence", "sent")
SENTENCE_LABEL_NAMES = ("label", "sentiment", "category", "labels", "accept")
WORD_LABEL_NAMES = ("label", "labels", "tag", "tags", "ner", "ner_tags", "pos", "upos", "pos_tags")


def get_text_names(context: ReadContext) -> tuple[str, ...]:
    """Return the accepted names of the text column."""
    column = context.options.text_column
    return (column.strip().casefold(),) if column else TEXT_NAMES


def get_label_names(context: ReadContext) -> tuple[str, ...]:
    """Return the accepted names of the column with a record's label, tags or spans."""
    if column := context.options.label_column:
        return (column.strip().casefold(),)
    if context.kind == "sentence":
        return tuple(dict.fromkeys((*SENTENCE_LABEL_NAMES, context.task_name)))
    names = ("labels", "tags", f"{context.task_name}_tags")
    if context.kind == "span":
        return tuple(dict.fromkeys((*names, "ner_tags", "spans", "entities", "label")))
    return tuple(dict.fromkeys((*names, "upos", "pos_tags")))
