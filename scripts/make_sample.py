"""Write inputs/sample, the demo's data: python scripts/make_sample.py

The sample is synthetic and model-labelled. A language model wrote the word lists and their tags,
no speaker has checked them, and the sentences are put together at random, with one word order
for all languages and little agreement. It is there to exercise the pipeline, and nothing else.
"""

import random
import sys
from pathlib import Path

LANGUAGES = ("swa", "zul", "xho", "kin", "hau", "yor")
SPLIT_SIZES = {"train": 72, "dev": 16, "test": 32}
PARALLEL_SIZE = 100

# Each row holds one phrase's translations, in the order of LANGUAGES. A word has its list's part
# of speech, unless it is written as WORD/TAG.
PEOPLE = [
    "Juma Bakari | uSipho Dlamini | uLwazi Dyani | Gasana Eric | Musa Garba | Adé Bákàrè",
    "Amina | uThandi | uNomsa | Uwase | Hauwa | Fọláké",
    "Neema Saidi | uZodwa Zulu | uAsanda Jali | Keza Aline | Binta Sani | Bísí Òjó",
    "Baraka | uBongani | uSiya | Mugabo | Bello | Túndé",
    "Rehema | uLindiwe | uZintle | Ingabire | Ladi | Yẹmí",
]
ORGANIZATIONS = [
    "Benki Kuu | iBhange Elikhulu | iBhanki Enkulu | Banki Nkuru | Babban Banki | Báńkì Àpapọ̀",
    "UNICEF | i-UNICEF | i-UNICEF | UNICEF | UNICEF | UNICEF",
    "Simba FC | iBhubesi FC | iNgonyama FC | Intare FC | Zaki FC | Kìnìún FC",
]
LOCATIONS = [
    "Nairobi | eNairobi | eNairobi | Nairobi | Nairobi | Nairobi",
    "Lagos | eLagos | eLagos | Lagos | Legas | Èkó",
    "Kigali | eKigali | eKigali | Kigali | Kigali | Kigali",
    "Kano | eKano | eKano | Kano | Kano | Kánò",
    "Afrika Kusini | eNingizimu Afrika | eMzantsi Afrika | Afurika Yepfo | Afirka Kudu | Gúúsù Áfíríkà",
]
DATES = [
    "jana | izolo | izolo | ejo | jiya | lánàá",
    "leo | namuhla | namhlanje | uyu/DET munsi | yau | lónìí",
    "Jumatatu | ngoMsombuluko | ngoMvulo | kuwa mbere/NUM | ranar Litinin | lọ́jọ́ Ajé",
    "mwaka 2019/NUM | ngonyaka 2019/NUM | ngonyaka 2019/NUM | umwaka 2019/NUM | shekarar 2019/NUM | ọdún 2019/NUM",
]
VERBS = [
    "aliona | wabona | wabona | yabonye | ya/AUX ga | rí",
    "alinunua | wathenga | wathenga | yaguze | ya/AUX sayi | ra",
    "aliuza | wathengisa | wathengisa | yagurishije | ya/AUX sayar | ta",
    "alileta | waletha | wazisa | yazanye | ya/AUX kawo | mú",
    "alipata | wathola | wafumana | yakiriye | ya/AUX samu | gba",
]
NOUNS = [
    "kitabu | incwadi | incwadi | igitabo | littafi | ìwé",
    "chakula | ukudla | ukutya | ibiryo | abinci | oúnjẹ",
    "gari | imoto | imoto | imodoka | mota | ọkọ̀",
    "nyumba | indlu | indlu | inzu | gida | ilé",
    "simu | ucingo | ifowuni | telefone | waya | fóònù",
    "maji | amanzi | amanzi | amazi | ruwa | omi",
]
ADJECTIVES = {
    "positive": [
        "nzuri | enhle | entle | nziza | mai/PART kyau | dáradára",
        "bora | engcono | engcono | ihebuje | mai/PART inganci | rere",
    ],
    "negative": [
        "mbaya | embi | embi | mbi | mara/PART kyau | burúkú",
        "chafu | engcolile | emdaka | yanduye | mai/PART datti | dídọ̀tí",
    ],
    "neutral": [
        "nyingine | enye | enye | yindi | daban | mìíràn",
        "ndogo | encane | encinci | nto | ƙarami | kékeré",
    ],
}
PREPOSITION = "mjini | lapha | apha | i | a | ní"
CONJUNCTION = "na | kanye | kunye | na | da | àti"
ADVERB = "sana | kakhulu | kakhulu | cyane | sosai | gan-an"
FULL_STOP = ". | . | . | . | . | ."

Phrase = tuple[str, str, str]  # a row, its part of speech, and its entity type or ""


def generate_sentence(rng: random.Random) -> tuple[tuple[Phrase, ...], str]:
    """Return the phrases of a random sentence, and its sentiment."""
    sentiment = rng.choice(sorted(ADJECTIVES))
    subjects, entity_type = rng.choice([(PEOPLE, "PER"), (PEOPLE, "PER"), (ORGANIZATIONS, "ORG")])
    phrases = [(rng.choice(subjects), "PROPN", entity_type), (rng.choice(VERBS), "VERB", "")]
    first, second = rng.sample(NOUNS, 2)
    phrases.append((first, "NOUN", ""))
    if rng.random() < 0.2:
        phrases += [(CONJUNCTION, "CCONJ", ""), (second, "NOUN", "")]
    phrases.append((rng.choice(ADJECTIVES[sentiment]), "ADJ", ""))
    if rng.random() < 0.2:
        phrases.append((ADVERB, "ADV", ""))
    if rng.random() < 0.5:
        phrases += [(PREPOSITION, "ADP", ""), (rng.choice(LOCATIONS), "PROPN", "LOC")]
    if rng.random() < 0.4:
        phrases.append((rng.choice(DATES), "NOUN", "DATE"))
    return (*phrases, (FULL_STOP, "PUNCT", "")), sentiment


def render_words(phrases: tuple[Phrase, ...], language: str) -> list[tuple[str, str, str]]:
    """Return (word, part of speech, entity tag) for each word of `phrases` in `language`."""
    words = []
    for row, default_tag, entity in phrases:
        for index, token in enumerate(row.split("|")[LANGUAGES.index(language)].split()):
            word, _, explicit_tag = token.partition("/")
            words.append(
                (
                    word,
                    explicit_tag or default_tag,
                    f"{'I' if index else 'B'}-{entity}" if entity else "O",
                )
            )
    return words


def write_sample(output_directory: Path) -> None:
    """Write the parallel text and the three tasks' splits for every language."""

    def write_lines(name: str, lines: list[str]) -> None:
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (output_directory / name).write_bytes("".join(line + "\n" for line in lines).encode())

    def join_words(words: list[tuple[str, str, str]]) -> str:
        return " ".join(word for word, _, _ in words)

    rng = random.Random(0)
    unique_sentences = iter(dict(generate_sentence(rng) for _ in range(2000)).items())
    parallel_sentences = [next(unique_sentences)[0] for _ in range(PARALLEL_SIZE)]
    for language in LANGUAGES:
        write_lines(
            f"parallel/{language}.txt",
            [join_words(render_words(phrases, language)) for phrases in parallel_sentences],
        )
        for split, size in SPLIT_SIZES.items():
            sampled = [next(unique_sentences) for _ in range(size)]
            sentences = [
                (render_words(phrases, language), sentiment) for phrases, sentiment in sampled
            ]
            for task, column in ("pos", 1), ("ner", 2):
                blocks = ["".join(f"{w[0]} {w[column]}\n" for w in words) for words, _ in sentences]
                write_lines(f"{task}/{language}/{split}.txt", blocks)
            rows = [f"{join_words(words)}\t{sentiment}" for words, sentiment in sentences]
            write_lines(f"sentiment/{language}/{split}.tsv", ["text\tlabel", *rows])


if __name__ == "__main__":
    write_sample(Path(sys.argv[1] if len(sys.argv) > 1 else "inputs/sample"))
