"""No change to a valid file gives a traceback, and both parsers always agree."""

import random

import pytest

from rulewright.errors import DataError

FILES = {
    "a.csv": 'Title\n\nsize,when,soil,y\n1.5,2024-01-02,"clay, wet",p\n'
    'NA,2024-03-04,"a ""b""\nc",q\n-3e2,,sand,p\n',
    "b.csv": "12,5;1.200;14/03/2024;01\n3,25;15;02/01/2024;02\n7;;;01\n",
    "c.arff": "@relation r % c\n@attribute 'a b' real\n@attribute d date 'yyyy-MM-dd'\n@attribute s string\n"
    "@attribute y {p,'q\\'r'}\n@data\n1.5,2024-01-02,'x,y',p,{2}\n{0 3, 3 'q\\'r'}\n?,?,z,p\n-2,?,z,p\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r {}%\\?@.-+e09\0\xff\x0b"),
    b"",
    b"NA",
    b"inf",
    b"9" * 30,
    b'""',
]


def mutate(content, generator):
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(content) + 1)
        stop = start + generator.choice([0, 0, 1, 1, 5])
        content = content[:start] + generator.choice([*PIECES, content[stop : stop + 9]]) + content[stop:]
    return content


def outcome(read, content, name):
    try:
        return read(content, name).checksum()
    except DataError as error:
        assert name in str(error)
        return "refused"


@pytest.mark.parametrize("name", FILES)
def test_mutations(read, without_pyarrow, name):
    generator = random.Random(0)
    mutants = [mutate(FILES[name].encode(), generator) for _ in range(200)]
    quickly = {content: outcome(read, content, name) for content in mutants}
    without_pyarrow()
    assert {content: outcome(read, content, name) for content in mutants} == quickly
    assert len(set(quickly.values())) > 2
