"""The languages that XLM-R was pretrained on, from its model card, in the catalogue's codes."""

# The card's `no` is taken to cover both written standards of Norwegian.
XLMR_LANGUAGES = frozenset(
    """
    afr als amh arb asm azj bel ben bos bre bul cat ces cym dan deu ell eng epo est eus fin fra
    fry gla gle glg guj hau heb hin hrv hun hye ind isl ita jav jpn kan kat kaz khk khm kir kmr
    kor lao lat lit lvs mal mar mkd mya nld nno nob npi orm ory pan pbt pes plt pol por ron rus
    san sin slk slv snd som spa srp sun swa swe tam tel tgl tha tur uig ukr urd uzn vie xho ydd
    zho zho_Hant zsm
    """.split()  # noqa: SIM905
)
