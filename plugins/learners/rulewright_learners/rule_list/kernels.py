"""Kernels of the local search. A rule's rows are a bitset, and it predicts from the classes that it decides."""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright_learners.bits import Bits

_ONE = np.uint64(1)
IMPOSSIBLE = -1e300
# With more classes, it pays to note which positions a rule takes rows from.
_FEW_CLASSES = 8

# The rows of a standing's arrays.
POSITION, LABEL = COUNT, SCORE = range(2)
VALUE, FALLBACK, SUPPORT, WEIGHT, PLAIN_WEIGHT = range(5)


class Terms(NamedTuple):
    """How a rule's weighted class counts are rated."""

    #: The log-likelihood of the counts, with this many rows added to them. Else the largest count.
    by_likelihood: bool
    smoothing: float
    #: A rule pays the surcharge if it predicts this class, or by likelihood if it is richer in it than the rest.
    plain_class: int
    surcharge: float
    #: The rows of `smoothing`, by class.
    prior: Floats
    #: What a unit of each class's count adds to a rule's support.
    support: Floats
    min_support: float


class Standing(NamedTuple):
    """A list on its rows. Positions count from the top, and the default's is the last.

    A cell holds the rows of one class that one position decides. Only cells with rows exist, so that many
    classes cost little. Those of a position are `starts[position] : starts[position + 1]`.
    """

    #: By row: its cell, and what it would earn if the rule that decides it were gone.
    cells: Integers
    backups: Floats
    starts: Integers
    #: `keys[POSITION]` and `keys[LABEL]`, and `by_cell[COUNT]` and `by_cell[SCORE]`: what a unit of weight earns.
    keys: Integers
    by_cell: Floats
    #: VALUE is what a position earns, and FALLBACK what its rows would earn without it. The others are sums
    #: over its rows: in all, and of the plain class.
    by_position: Floats


def standing_of(bits: Bits, members: Integers, labels: Integers, weights: Floats, terms: Terms) -> Standing:
    """`members` indexes `bits`, and ends with the default."""
    n_rows, n_classes = len(labels), len(terms.prior)
    room = min(n_rows, len(members) * n_classes)
    standing = Standing(
        cells=np.empty(n_rows, np.uint32),
        backups=np.zeros(n_rows),
        starts=np.zeros(len(members) + 1, np.uint32),
        keys=np.zeros((2, room), np.uint32),
        by_cell=np.zeros((2, room)),
        by_position=np.zeros((5, len(members))),
    )
    once, twice, latest = (np.zeros(size, np.uint64) for size in (bits.shape[1], bits.shape[1], n_classes))
    scratch = once, twice, latest, np.zeros(n_classes)
    _assign_rows(bits, members, (labels, weights), tuple(terms), tuple(standing), scratch)
    return standing


def best_moves(
    bits: Bits, rules: Integers, weights: Floats, terms: Terms, now: Standing, refunds: Floats
) -> Floats:
    """For each of `rules`, its best gain before its own cost, and the move that gives it.

    A move is 2 * position, plus 1 to replace the rule there; `refunds[move]` is added to its gain. The gain of
    an insertion is exact. That of a replacement takes the rules behind it to predict as they do now.
    """
    n_cells, n_classes, out = now.keys.shape[1], len(terms.prior), np.empty((len(rules), 2))
    of_list = np.zeros((n_cells, 2)), np.zeros(n_cells), np.zeros(len(now.starts))
    of_rule = np.zeros(n_classes), np.zeros(n_classes, np.uint32), np.zeros(n_classes, np.uint32)
    _rate_moves((bits, rules, refunds), weights, tuple(terms), tuple(now), (*of_list, *of_rule), out)
    return out


@kernel
def _value(counts: Any, labels: Any, span: Any, prior: Any, rating: Any, behind: Any) -> Any:
    """Of the `counts` in a span, whose classes are `labels`.

    `behind` is the weight that passes this position by, and that of the plain class in it. The default has none.
    """
    by_likelihood, smoothing, plain_class, surcharge = rating
    total = plain = value = 0.0
    for cell in range(span[0], span[1]):
        count = counts[cell]
        total += count
        plain += count * (labels[cell] == plain_class)
        value = count if count > value else value
    is_plain = plain * behind[0] >= behind[1] * total if by_likelihood else plain >= value
    value *= not by_likelihood
    for cell in range(span[0], span[1] if by_likelihood else span[0]):
        if counts[cell] > 0:
            value += counts[cell] * np.log((counts[cell] + prior[labels[cell]]) / (total + smoothing))
    return value - surcharge * (is_plain & (behind[0] > 0))


@kernel
def _assign_rows(bits: Any, members: Any, rows: Any, terms: Any, out: Any, scratch: Any) -> None:
    (labels, weights), (cells, backups, starts, keys, by_cell, by_position) = rows, out
    by_likelihood, smoothing, plain_class, surcharge, prior, support, _ = terms
    counts, scores, positions, classes = by_cell[COUNT], by_cell[SCORE], keys[POSITION], keys[LABEL]
    # The rows that one rule so far covers, and two; each class's latest cell, plus one; and what a unit of each
    # class earns at the position in hand.
    once, twice, latest, earns = scratch
    end = np.uint64(0)
    for position in range(len(members)):
        start, member = end, members[position]
        total = plain = supporting = 0.0
        for word in range(len(once)):
            fresh = bits[member, word] & ~once[word]
            while fresh:
                row = np.uint64(word * 64) + trailing_zeros(fresh)
                fresh &= fresh - _ONE
                if latest[labels[row]] <= start:
                    positions[end], classes[end] = position, labels[row]
                    end += _ONE
                    latest[labels[row]] = end
                cells[row] = cell = latest[labels[row]] - _ONE
                counts[cell] += weights[row]
        starts[position + 1], best, most = end, plain_class, 0.0
        for cell in range(start, end):
            total += counts[cell]
            plain += counts[cell] * (classes[cell] == plain_class)
            supporting += counts[cell] * support[classes[cell]]
            comes_first = best != plain_class and (classes[cell] == plain_class or classes[cell] < best)
            if counts[cell] > most or (counts[cell] == most and comes_first):
                best, most = np.int64(classes[cell]), counts[cell]
        by_position[SUPPORT, position] = supporting
        by_position[WEIGHT, position], by_position[PLAIN_WEIGHT, position] = total, plain
        for label in range(len(prior) if by_likelihood else 0):
            count = counts[latest[label] - _ONE] if latest[label] > start else 0.0
            earns[label] = np.log((count + prior[label]) / (total + smoothing))
        earns[best] += not by_likelihood
        for cell in range(start, end):
            scores[cell] = earns[classes[cell]]
        for word in range(len(once)):
            second = bits[member, word] & once[word] & ~twice[word]
            once[word] |= bits[member, word]
            twice[word] |= second
            while second:
                row = np.uint64(word * 64) + trailing_zeros(second)
                second &= second - _ONE
                backups[row] = weights[row] * earns[labels[row]]
                by_position[FALLBACK, positions[cells[row]]] += backups[row]
        earns[best] = 0
    rating, behind, plain_behind = (by_likelihood, smoothing, plain_class, surcharge), 0.0, 0.0
    for position in range(len(members) - 1, -1, -1):
        span = starts[position], starts[position + 1]
        by_position[VALUE, position] = _value(counts, classes, span, prior, rating, (behind, plain_behind))
        behind += by_position[WEIGHT, position]
        plain_behind += by_position[PLAIN_WEIGHT, position]


@kernel
def _rate_moves(offer: Any, weights: Any, terms: Any, now: Any, scratch: Any, out: Any) -> None:
    (bits, rules, refunds), (cells, backups, starts, keys, by_cell, by_position) = offer, now
    by_likelihood, smoothing, plain_class, surcharge, prior, support_of, min_support = terms
    # By cell, the weight and the backups that the rule takes, and the weight left; the positions that it takes
    # from; what it has taken so far, in cells of its own; and each class's place among these, plus one.
    sums, left, touched, taken, taken_classes, places = scratch
    size, classes, is_sparse = by_position.shape[1], keys[LABEL], len(prior) > _FEW_CLASSES
    rating = by_likelihood, smoothing, plain_class, surcharge
    for index in range(len(rules)):
        rule = rules[index]
        for word in range(bits.shape[1]):
            covered = bits[rule, word]
            while covered:
                row = np.uint64(word * 64) + trailing_zeros(covered)
                covered &= covered - _ONE
                sums[cells[row], 0] += weights[row]
                sums[cells[row], 1] += backups[row]
                if is_sparse:
                    touched[keys[POSITION, cells[row]]] = 1
        change = support = behind = plain_behind = 0.0
        value = best = IMPOSSIBLE
        n_taken = best_move = 0
        for position in range(size - 1, -1, -1):
            now_worth = by_position[VALUE, position]
            replacing = change + by_position[FALLBACK, position] - now_worth + refunds[2 * position + 1]
            stays, plain_stays = by_position[WEIGHT, position], by_position[PLAIN_WEIGHT, position]
            if touched[position] or not is_sparse:
                span, before = (starts[position], starts[position + 1]), support
                touched[position] = stays = plain_stays = 0.0
                for cell in range(span[0], span[1]):
                    label, count = classes[cell], sums[cell, 0]
                    left[cell] = by_cell[COUNT, cell] - count
                    stays += left[cell]
                    plain_stays += left[cell] * (label == plain_class)
                    if count:
                        if not places[label]:
                            taken[n_taken], taken_classes[n_taken] = 0, label
                            n_taken += 1
                            places[label] = n_taken
                        taken[places[label] - 1] += count
                        support += count * support_of[label]
                        replacing -= sums[cell, 1]
                        sums[cell, 0] = sums[cell, 1] = 0
                if support > before:
                    change += _value(left, classes, span, prior, rating, (behind, plain_behind)) - now_worth
                if support > 0 and support >= min_support:
                    span, passing = (
                        (np.uint32(0), np.uint32(n_taken)),
                        (behind + stays, plain_behind + plain_stays),
                    )
                    value = _value(taken, taken_classes, span, prior, rating, passing)
            behind += stays
            plain_behind += plain_stays
            if value + change + refunds[2 * position] > best:
                best, best_move = value + change + refunds[2 * position], 2 * position
            if value + replacing > best:
                best, best_move = value + replacing, 2 * position + 1
        out[index, 0], out[index, 1] = best, best_move
        for place in range(n_taken):
            places[taken_classes[place]] = 0
