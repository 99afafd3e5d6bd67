"""Fresh pairs for each toy task. They are made here, so the program's validation set has no part in them."""

SMALL = zip(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen".split(),
    "null ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn "
    "siebzehn achtzehn neunzehn".split(),
    strict=True,
)
TENS = zip(
    "twenty thirty forty fifty sixty seventy eighty ninety".split(),
    "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig".split(),
    strict=True,
)
NUMBERS = dict(enumerate(SMALL)) | dict(zip(range(20, 100, 10), TENS, strict=True))

# English singular and plural, then German's.
NOUNS = {
    "masculine": "dog dogs Hund Hunde, man men Mann Männer, bird birds Vogel Vögel, king kings König Könige",
    "feminine": "cat cats Katze Katzen, woman women Frau Frauen, mouse mice Maus Mäuse, cow cows Kuh Kühe",
    "neuter": "child children Kind Kinder, horse horses Pferd Pferde, chicken chickens Huhn Hühner, "
    "pig pigs Schwein Schweine",
}
VERBS = (
    "sees see sieht sehen, hears hear hört hören, loves love liebt lieben, finds find findet finden, "
    "knows know kennt kennen, calls call ruft rufen"
)
ADJECTIVES = "small klein, big groß, young jung, quiet ruhig"
CONJUNCTIONS = "because weil, although obwohl, while während"
# The German article and the adjective's ending.
ARTICLES = {
    "the": {"masculine": "der e", "object": "den en", "feminine": "die e", "neuter": "das e", "plural": "die en"},
    "a": {"masculine": "ein er", "object": "einen en", "feminine": "eine e", "neuter": "ein es"},
}


def pick(rng, entries):
    return rng.choice(entries.split(",")).split()


def spell(number):
    for size, english_unit, german_unit in ((1000, "thousand", "tausend"), (100, "hundred", "hundert")):
        if number >= size:
            english, german = spell(number // size)
            rest = spell(number % size) if number % size else ([], [])
            return [*english, english_unit, *rest[0]], [*german, german_unit, *rest[1]]
    if number in NUMBERS:
        return [NUMBERS[number][0]], [NUMBERS[number][1]]
    tens, units = NUMBERS[number - number % 10], NUMBERS[number % 10]
    return [tens[0], units[0]], [units[1], "und", tens[1]]


def noun_phrase(rng, is_object):
    gender, plural = rng.choice(list(NOUNS)), rng.random() < 1 / 3
    noun = pick(rng, NOUNS[gender])
    article = "the" if plural else rng.choice(["the", "a"])
    form = "plural" if plural else "object" if is_object and gender == "masculine" else gender
    german_article, ending = ARTICLES[article][form].split()
    english, german = [article], [german_article]
    if rng.random() < 1 / 3:
        adjective = pick(rng, ADJECTIVES)
        english.append(adjective[0])
        german.append(adjective[1] + ending)
    return [*english, noun[plural]], [*german, noun[2 + plural]], plural


def clause(rng, verb_last):
    subject, thing, verb = noun_phrase(rng, False), noun_phrase(rng, True), pick(rng, VERBS)
    english_verb, german_verb = verb[subject[2]], verb[2 + subject[2]]
    predicate = [*thing[1], german_verb] if verb_last else [german_verb, *thing[1]]
    return [*subject[0], english_verb, *thing[0]], [*subject[1], *predicate]


def draw_pair(rng, task):
    if task == "numbers":
        english, german = spell(rng.randrange(10 ** rng.randint(2, 6)))
        return english, [*german[:-1], "eins" if german[-1] == "ein" else german[-1]]
    if task == "grammar":
        english, german = clause(rng, False)
        if rng.random() < 0.5:
            return english, german
        conjunction, more = pick(rng, CONJUNCTIONS), clause(rng, True)
        return [*english, conjunction[0], *more[0]], [*german, ",", conjunction[1], *more[1]]
    symbols = [rng.randrange(20) for _ in range(7)]
    return symbols, {"copy": symbols, "reverse": symbols[::-1], "sort": sorted(symbols)}[task]


def draw_pairs(rng, task, count):
    """Pairs of lines."""
    return [tuple(" ".join(map(str, side)) for side in draw_pair(rng, task)) for _ in range(count)]
