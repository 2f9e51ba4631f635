"""The built-in detectors by their labels.

To add one, write its function in `detectors/`, and put its label here and in `file.Builtin`.
"""

from collections.abc import Sequence
from functools import partial

from surespan.rules.detectors import (
    addresses,
    banking,
    contact,
    dates,
    identifiers,
    network,
    secrets,
    usernames,
)
from surespan.rules.file import Builtin, Finder


def builtin_finders(phone_regions: Sequence[str]) -> dict[Builtin, Finder]:
    """Return every detector.

    Args:
        phone_regions: The countries whose numbers PHONE finds without a + and a country code.
    """
    contact.check_regions(phone_regions)
    return {
        "EMAIL": contact.find_emails,
        "PHONE": partial(contact.find_phones, regions=phone_regions),
        "URL": network.find_urls,
        "IP_ADDRESS": network.find_ip_addresses,
        "IBAN": banking.find_ibans,
        "CREDIT_CARD": banking.find_cards,
        "ADDRESS": addresses.find_addresses,
        "DATE": dates.find_dates,
        "ID": identifiers.find_identifiers,
        "SECRET": secrets.find_secrets,
        "USERNAME": usernames.find_usernames,
    }
