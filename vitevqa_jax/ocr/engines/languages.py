"""The languages that can be read, by their ISO 639-1 codes, and what reads each."""

import reprlib

from videotext.errors import InputError

SETTINGS = {"detector": "PP-OCRv6_det_small.onnx", "recogniser": "PP-OCRv6_rec_small.onnx"}
"""The default models, which are in RapidOCR's wheel."""

_BUILT_IN = """
af az br bs ca co cs cy da de en eo es et eu fi fo fr fy ga gd gl hr ht hu id is it ja jv ku la lb
lt lv mi ms mt nb nl nn no oc pl pt qu rm ro sk sl so sq su sv sw tl tr uz xh zh zu
"""
BUILT_IN = frozenset(_BUILT_IN.split())
"""The default recogniser has their letters."""

_TESSERACT = """
am:amh ar:ara as:asm be:bel bg:bul bn:ben bo:bod dv:div dz:dzo el:ell fa:fas gu:guj he:heb hi:hin
hy:hye ka:kat kk:kaz km:khm kn:kan ko:kor ky:kir lo:lao mk:mkd ml:mal mn:mon mr:mar my:mya ne:nep
or:ori pa:pan ps:pus ru:rus sa:san sd:snd si:sin sr:srp ta:tam te:tel tg:tgk th:tha ti:tir tt:tat
ug:uig uk:ukr ur:urd vi:vie yi:yid yo:yor
"""
TESSERACT = {pair[:2]: pair[3:] for pair in _TESSERACT.split()}
"""Tesseract's name for each of the others."""

LATIN = ("vi", "yo")
"""Of those, the ones that the default recogniser reads surely, but wrongly."""

_RAPIDOCR = {
    "arabic": "ar fa ps sd ug ur",
    "cyrillic": "bg kk ky mk mn sr tg tt",
    "devanagari": "hi mr ne sa",
    "el": "el",
    "eslav": "be ru uk",
    "korean": "ko",
    "ta": "ta",
    "te": "te",
    "th": "th",
}
RAPIDOCR = {
    code: f"{script}_PP-OCRv5_rec_mobile"
    for script, codes in _RAPIDOCR.items()
    for code in codes.split()
}
"""RapidOCR's recogniser for those that it has one for."""


def checked(language: str | None) -> str | None:
    """The code in lower case, or None if the default recogniser reads that language."""
    if language is None or (code := str(language).strip().lower()) in BUILT_IN:
        return None
    if code in TESSERACT:
        return code
    raise InputError(
        f"--language={reprlib.repr(code)} cannot be read. Give one of these ISO 639-1 codes: "
        f"{', '.join(sorted(BUILT_IN | TESSERACT.keys()))}."
    )
