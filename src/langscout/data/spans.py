"""Convert entities given by character offsets to sentences with IOB2 tags."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from langscout.core.types import Example
from langscout.data.documents import ReadContext, Span
from langscout.data.segmentation import extract_segments, segment_text


def tag_text(
    text: str, spans: Sequence[Span], line: int, context: ReadContext
) -> Iterator[Example]:
    """Segment `text` and tag its words.

    Args:
        text: The annotated text.
        spans: Entities, labelled with the task's entity types. Of overlapping ones, the first
            and outermost is kept.
        line: The record's line, for warnings.
        context: Collects the warnings.

    Yields:
        The sentences. An entity never crosses a sentence boundary or ends inside a word.
    """
    entities: list[Span] = []
    for span in sorted(set(spans), key=lambda span: (span.start, -span.end, span.label)):
        if entities and span.start < entities[-1].end:
            context.add_warning("skipped entities that overlap another", line)
        else:
            entities.append(span)
    entity_starts = [entity.start for entity in entities]
    boundaries = sorted({offset for entity in entities for offset in (entity.start, entity.end)})

    offsets: list[tuple[int, int]] = []
    tags: list[str] = []
    previous_entity = None
    for sentence in segment_text(text):
        for word_start, word_end in sentence:
            cuts = boundaries[
                bisect_right(boundaries, word_start) : bisect_left(boundaries, word_end)
            ]
            if cuts:
                context.add_warning("words that are split at an entity's offset", line)
            for start, end in pairwise([word_start, *cuts, word_end]):
                index = bisect_right(entity_starts, start) - 1
                entity = entities[index] if index >= 0 and start < entities[index].end else None
                continues = entity is not None and entity is previous_entity
                if start == sentence[0][0] and tags and not continues:
                    yield Example(extract_segments(text, offsets), tuple(tags))
                    offsets, tags = [], []
                offsets.append((start, end))
                tags.append(f"{'I' if continues else 'B'}-{entity.label}" if entity else "O")
                previous_entity = entity
    if tags:
        yield Example(extract_segments(text, offsets), tuple(tags))
