import pytest

from surespan.corpus import read_corpus
from surespan.text.language import is_plainly_not_english
from tests.support import DEV, TRAIN


@pytest.mark.parametrize(
    "text",
    [
        "Maria Keller arbeitet seit dem Sommer bei Siemens und wohnt in München.",
        "Le président de la société est arrivé à Lyon avec une délégation.",
        "La empresa abrió una oficina en Sevilla con el apoyo del banco.",
        "Hij woont met zijn gezin op een boerderij bij Zwolle.",
        "Анна Петрова работает в Москве.",
        "山田太郎は東京の会社で働いています。",
        "وصل أحمد إلى القاهرة أمس",
    ],
)
def test_other_languages(text):
    assert is_plainly_not_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Mies van der Rohe",
        "Ludwig van der Berg met Ana de la Cruz and Otto von Holt at the station.",
        "She wrote 東京 on the parcel.",
        "x = y + z",
    ],
)
def test_english_with_foreign_names(text):
    assert not is_plainly_not_english(text)


def test_no_sample_is_taken_for_another_language():
    assert not any(map(is_plainly_not_english, read_corpus(TRAIN).texts + read_corpus(DEV).texts))
