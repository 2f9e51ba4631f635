"""A table of cases for each detector. «Guillemets» mark all that it is to find. All are made up."""

import re

import pytest

from surespan.rules import Rules
from surespan.rules.file import RulesFile
from tests.support import short

# Joined here, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
GITHUB_TOKEN = "ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789"
STRIPE_KEY = "sk_live_" + "aaaabbbbccccddddeeee1111"
JWT = "eyJhbGciOiJub25lIn0" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl"

CASES = {
    "ADDRESS": [
        "Send it to «221B Baker Street», London «NW1 6XE» today.",
        "«Flat 3, 17 Elm Grove»\nLeeds\n«LS8 2QT»",
        "«1600 N. Main St., Suite 400», Austin, TX «78701-1234»",
        "at «350 5th Avenue», New York, New York «10118».",
        "«88 ORCHARD RD»\nSALEM, MA «01970»",
        "i live at «12 cherry tree lane», near the park",
        "«Goethestr. 5a», «80336» München",
        "«Frankfurter Allee 110» in Berlin",
        "«Keizersgracht 241», «1016 EA» Amsterdam",
        "«14 rue de la Paix», «75002» Paris",
        "«Calle de Alcalá 42», «28014» Madrid",
        "«Via Roma, 7», «10121» Torino",
        "«P.O. Box 1182», Halifax, NS «B3J 2X1»",
        "my zip code is «94110», and postcode: «sw1a 1aa»",
        "«7 Wattle Court», Geelong VIC «3220»",
        "«Calle de Alcalá 45, 3º B», «28014» Madrid, or leeds «ls6 2ab»",
        "Address: «1-2-3 Shibuya, Tokyo 150-0002», by noon",
        "IP address: 10.0.0.1 Port 80, and the address is Not Known",
        "It is 10 minutes down the road, on a 4 lane road.",
        "We sold 300 Apple Watches in 12 Main stores.",
        "He left «12 High Street» in 1998.",
        "Your user ID 48213 is OK 12345 times.",
    ],
    "DATE": [
        "On «3 March 2021», «March 3rd, 2021» and that day",
        "due «03/04/2021», «3.4.2021», «2021-04-03» or «03-Apr-21».",
        "hearings on «12 and 14 May 1998» and in «June 1999»",
        "born «12 Jan 85», and on «3 June» 40 people left",
        "by «7 July» or «Sept. 9», the «4th of July, 1976»",
        "born in «1925», she served from «1943 to 1945».",
        '{"dob": "«1962-04-17»T00:00:00Z"}',
        'born «3. Mai 1981», "dob":-«315619200», and in 2000 cases',
        "date of birth: «17041962»",
        "2025-03-14T09:15:02Z, 2025-03-14 17:45 and 14/Mar/2025:09:15:02",
        "Mar 14 09:15:02 host sshd",
        "version 1.2.10, 3.11.7, 10.0.19045 and v2021.04.03",
        "5 may fail, and a limit of 2000 users, 45/50/60 or 3/4 of it",
    ],
    "ID": [
        "SSN «536-48-2719», or ssn: «536482719».",
        "passport no. «X4827193», NHS number «943 476 5919» and so on",
        "MRN: «00482719» Date: today",
        "her NI number is «QQ 12 34 56 C».",
        "Driver's license #«D482-7193-0051» expired",
        '{"customerId": "«C-88213»", "account_number": «12345678»}',
        "sort code «20-41-77», account «53017742»",
        "applications (nos. «18403/91» and «2711/03»)",
        "Case No. «1:21-cv-04417» and policy «HP/2231/77»",
        "DNI «12345678Z»; CPF «390.533.447-05»",
        "from «3C:22:FB:41:9A:07»",
        "licence plate «AB12 CDE» was seen",
        "routing «021000021», and the last four of my social are «4821»",
        "order 4156824471, invoice INV-2231, the 2023/24 season",
        "In this case 12 people claim 2019 was bad, and the policy 3.5 holds.",
        "request id 7c1e44af-90bd-4212-8682-4471903fe1aa",
    ],
    "SECRET": [
        "password: «hunter2», then log in",
        'DB_PASSWORD=«p@ss;w0rd!» and {"apiKey": "«a b c»"}',
        "GET /v1?access_token=«9f8e7d6c»&page=2",
        "My password is «sunshine». I changed the password to «Blue#Otter7» today",
        "the wifi password for guests is '«open sesame»'",
        "Authorization: Bearer «mF_9.B5f-4.1JqM»",
        "postgres://app:«s3cr3t»@db:5432/main",
        f"keys «{AWS_KEY}», «{GITHUB_TOKEN}», «{STRIPE_KEY}» and «{JWT}».",
        "use «Zq7Rk2Vm9Xc4Tb8Ln3Wd6Hs1» here",
        "PIN is «4821», CVV: «123», and the verification code «482 193»",
        "mysql --password «opensesame» -h db",
        '{"password":"«Xk29\\"Q7zz»","token":"","api_keys":["«ab1»", "«cd2»"],"a":"b"}',
        '{"name":"password","value":"«family»"}',
        "pass: «s3cr3t!x»\nPassword: «correct horse battery staple»",
        "mysql -u bo -p«S3cret!» db; curl -u bo:«S3cret» x; IDENTIFIED BY '«Xy12»';",
        'token = get_token() and password = request.form["password"] AND password = ?',
        "My password is wrong. The token is expired, and the secret is out.",
        'password: null, token=${TOKEN}, "password": "********", max_tokens=512',
        "Reset your password to continue, as the secret to success is work.",
        "commit da39a3ee5e6b4b0d3255bfef95601890afd80709 of getElementsByTagName2Async",
    ],
    "USERNAME": [
        "thanks «@ilka_z» and («@bo.quax»).",
        "username: «ilka», and my username is «zworn».",
        'user=«bquax» action=login {"login": "«izworn»"}',
        "/home/«ilka»/notes and C:\\Users\\«Bo Quax»\\a.txt and /Users/«zw».",
        "Failed password for invalid user «bquax» from 10.0.0.1",
        "ssh «ilka»@build7 and «bo»@laptop:~$ ls",
        "logged in as «CORP\\izworn», see u/«bo_q»",
        "The user «jsmith42» left.",
        "User: can you help me?\nThe username is required.",
        "@property and @app.route('/'), @types/node, meet @5pm, a@mail.example",
        "/Users/Shared and user=root",
    ],
    "PHONE": [
        "Tel: «089 636 48018», Fax «(089) 636-48019»",
        "call me on «98765 43210» or «91234 56789».",
        "Mobile:\n«612345678»",
        "try «06 12 34 56 78» or «0412 345 678»",
        "«+44(0) 161 48 27 193» and «+999 555 010 999»",
        "«(555) 123-4567» or «020 7946 0321 ext. 44»",
        "«415-682-4471»/«415-682-4472»",
        "it is «oh seven nine double one, two zero four» thanks",
        "order 4156824471 and tracking number: 4156824471",
        "call on 2025-03-14 or 01.02.2024 10 times, +3.14159265 or 0.4156824471",
        "7c1e44af-90bd-4212-8682-4471903fe1aa at 2025-03-14 09",
        "won 6-3 1-6 6-3 4-6 6-4, closed at 639.55 639.38",
        "call 3 times, one two three four five six seven",
    ],
    "CREDIT_CARD": [
        "card number «4111 1111 1111 1112», exp 09/28",
        "my visa is «4 5 3 9 1 4 8 8 0 3 4 3 6 4 6 7»",
        "«4111.1111.1111.1111» or «5425233430109903 12/27 123» then",
        "transaction «4111111111111111», id: «4111111111111111» \U00010d40",
        "«4539148803436467» «5425233430109903»",
        "0.4539148803436467, 4539148803436467.25 and trace id 4539148803436467",
    ],
    "IBAN": ["IBAN: «DE89 3704 0044 0532 0130 01» FAILED"],
    "EMAIL": [
        "«ilka [at] mail [dot] example» or «bo dot quax at mail dot example»",
        "«ilka at gmail.com» or at home.",
        "saved «ilka@mail.example».pdf",
        "to «ilka@\nmail.example» now",
        "icon@2x.png, getty@tty1.service, and look at the dot product",
    ],
    "URL": [
        "see «example.com/in/ilka-z».",
        "7,«https://a.example/x»,42 and '«https://a.example/y»','z'",
        '"curl \\"«https://a.example/x»\\" -o"',
        "«https://a.example/Ilka%20Zworn%22s» is",
        "Hi,«https://a.example/m?q=1,2&u=bo» and '«https://a.example/o%27b»'",
        "and/or main.py/x",
    ],
    "IP_ADDRESS": [
        "[«2001:db8::9f1»]:8443, «192.168.001.010», updated to «10.0.0.7», ip==«10.0.0.8»",
        "a[::2], version 10.2.0.1, Chrome/120.0.0.0",
    ],
}
# Values that are written with escapes or look-alikes.
ENCODED = [
    ("EMAIL", "?e=«ilka.z%40mail.example»&x=1"),
    ("EMAIL", "«ilka&#64;mail&#x2e;example» and «i\u200blka＠mail．example»"),
    ("EMAIL", '"to:\\n«ilka@mail.example»\\nbye"'),
    ("EMAIL", '"«j\\u00fcrgen@mail.example»"'),
    ("PHONE", "\u202a«+44\xa07911\u202f204816»\u202c and «415–682‑4471»"),
    ("CREDIT_CARD", "«４５３９　１４８８　０３４３　６４６７»"),
    ("SECRET", "password=«a%26b%20c»&next=1"),
    ("USERNAME", 'C:\\Users\\«nancy»\\temp and "C:\\\\Users\\\\«tom»\\\\new"'),
]


def marked(label, text, field=""):
    rules = Rules(RulesFile(builtin=[label]))
    for match in reversed(rules.apply(text, []) if not field else rules.matches(text, field)):
        text = f"{text[: match.start]}«{match.text}»{text[match.end :]}"
    return text


@pytest.mark.parametrize(
    ("label", "case"),
    [(label, case) for label, cases in CASES.items() for case in cases] + ENCODED,
    ids=short,
)
def test_a_detector_finds_what_is_marked_and_no_more(label, case):
    assert marked(label, re.sub("[«»]", "", case)) == case


@pytest.mark.parametrize(
    ("label", "field", "value"),
    [
        ("SECRET", "user.password", "sunshine"),
        ("USERNAME", "user_name", "ilka"),
        ("PHONE", "Mobile Number", "612345678"),
        ("ID", "ssn", "536482719"),
        ("ADDRESS", "zip", "94110"),
        ("DATE", "birth_year", "1962"),
    ],
)
def test_the_name_of_a_field_is_a_cue(label, field, value):
    assert marked(label, value, field) == f"«{value}»"
    assert marked(label, value, "note") == value
