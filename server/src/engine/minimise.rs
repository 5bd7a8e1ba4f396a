//! Delta debugging.

use std::collections::HashSet;
use std::ops::Range;

/// Shrinks `items`, for which `holds` is known to be true, until no single one can be left out. Later items
/// are tried first, as a cleaner cannot come after them. The empty list is never asked about.
pub fn minimise<T: Clone, E>(
    items: &[T],
    mut holds: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let pick =
        |positions: &[usize]| positions.iter().map(|&position| items[position].clone()).collect::<Vec<_>>();
    let mut kept: Vec<usize> = (0..items.len()).collect();
    let mut refuted = HashSet::new();
    let mut parts = 2;
    'shrink: while kept.len() > 1 {
        parts = parts.min(kept.len());
        let chunk = |part: usize| part * kept.len() / parts..(part + 1) * kept.len() / parts;
        let without = |gap: Range<usize>| [&kept[..gap.start], &kept[gap.end..]].concat();
        // Past two parts, the culprits are known to be spread out, and one part alone is a poor bet.
        let alone = (0..parts).rev().filter(|_| parts == 2).map(|part| (kept[chunk(part)].to_vec(), 2));
        let others = (0..parts).map(|part| (without(chunk(part)), (parts - 1).max(2)));
        for (candidate, next_parts) in alone.chain(others).collect::<Vec<_>>() {
            if !refuted.contains(&candidate) && holds(&pick(&candidate))? {
                (kept, parts) = (candidate, next_parts);
                continue 'shrink;
            }
            refuted.insert(candidate);
        }
        if parts == kept.len() {
            break;
        }
        parts *= 2;
    }
    Ok(pick(&kept))
}
