//! The check that lets a batch change each of its handles at once.

use crate::Result;
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::sort::SortCompactly;

pub(super) fn check_distinct<T>(name: &str, handles: &[*mut T]) -> Result<()> {
    with_scratch(|addresses: &mut Vec<u64>| {
        addresses.try_reset(handles.len())?;
        let given = handles.iter().filter(|handle| !handle.is_null());
        addresses.extend(given.map(|handle| handle.addr() as u64));
        addresses.sort_compactly();
        ensure!(
            addresses.windows(2).all(|pair| pair[0] != pair[1]),
            "{name} has a handle twice"
        );
        Ok(())
    })
}
