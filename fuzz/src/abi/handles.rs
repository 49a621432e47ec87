//! Live handles: one that frees itself, a few to choose from, and one with a twin.

use std::fmt::Debug;
use std::ptr::null_mut;

use logitkit::ffi::*;

use crate::allocator;
use crate::host::Host;

pub trait Free {
    fn free(handle: *mut Self);
}

macro_rules! frees {
    ($($type:ident $free:ident,)+) => {$(
        impl Free for $type {
            fn free(handle: *mut Self) {
                ask!($free(handle))
            }
        }
    )+};
}

frees! {
    lgk_bad_words lgk_bad_words_free,
    lgk_bias lgk_bias_free,
    lgk_cost_curve lgk_cost_curve_free,
    lgk_draft_memory lgk_draft_memory_free,
    lgk_drafter lgk_drafter_free,
    lgk_logprobs lgk_logprobs_free,
    lgk_pool lgk_pool_free,
    lgk_sampler lgk_sampler_free,
    lgk_sequence lgk_sequence_free,
    lgk_trie lgk_trie_free,
    lgk_trie_queue lgk_trie_queue_free,
    lgk_trie_request lgk_trie_request_free,
    lgk_vocab lgk_vocab_free,
}

pub struct Owned<T: Free>(pub *mut T);

impl<T: Free> Owned<T> {
    pub fn new(make: impl FnOnce(*mut *mut T) -> lgk_status) -> Option<Self> {
        let mut made = Self(null_mut());
        let status = make(&mut made.0);
        assert_eq!(status == LGK_OK, !made.0.is_null());
        (status == LGK_OK).then_some(made)
    }
}

impl<T: Free> Drop for Owned<T> {
    fn drop(&mut self) {
        T::free(self.0);
    }
}

/// So few that each sees many calls.
pub struct Few<T>(pub Vec<T>);

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Few<T> {
    pub fn add(&mut self, item: Option<T>) {
        self.0.extend(item);
        if self.0.len() > 3 {
            self.0.remove(0);
        }
    }

    /// Mostly the latest.
    pub fn choose(&mut self, host: &mut Host) -> Option<&mut T> {
        let n_back = host.pick(&[0, 0, 0, 0, 1, 2]) % self.0.len().max(1);
        self.0.iter_mut().nth_back(n_back)
    }

    pub fn free_one(&mut self, host: &mut Host) {
        if !self.0.is_empty() {
            self.0.remove(host.below(self.0.len()));
        }
    }

    /// Whether the next action should be to make one.
    pub fn wants_more(&self, host: &mut Host) -> bool {
        self.0.is_empty() || host.one_in(16)
    }

    /// The indices of a batch, in which rarely one comes twice.
    pub fn batch(&self, host: &mut Host) -> Vec<usize> {
        let first = if host.one_in(4) {
            host.below(self.0.len() + 1)
        } else {
            0
        };
        let again = (!self.0.is_empty() && host.one_in(16)).then(|| self.0.len() - 1);
        (first..self.0.len()).chain(again).collect()
    }
}

impl<T: Free> Few<Owned<T>> {
    /// NULL if there is none, and often if there is.
    pub fn optional(&mut self, host: &mut Host) -> *mut T {
        let chosen = self.choose(host).map_or(null_mut(), |owned| owned.0);
        if host.one_in(3) { null_mut() } else { chosen }
    }
}

pub trait Observe: Free {
    type State: PartialEq + Debug;

    fn clone_into(handle: *mut Self, copy: *mut *mut Self) -> lgk_status;
    /// All that can be asked of it, checked on the way.
    fn observe(handle: *mut Self) -> Self::State;
}

/// A handle, and a clone that gets only the calls that succeeded. They differ if a clone diverges,
/// or if a failed call changed anything, even what shows only later.
pub struct Twins<T: Observe> {
    pub first: Owned<T>,
    pub twin: Owned<T>,
}

impl<T: Observe> Twins<T> {
    pub fn new(make: impl FnOnce(*mut *mut T) -> lgk_status) -> Option<Self> {
        let first = Owned::new(make)?;
        let twin = Self::twin_of(&first)?;
        Some(Self { first, twin })
    }

    fn twin_of(first: &Owned<T>) -> Option<Owned<T>> {
        allocator::relent();
        Owned::new(|copy| T::clone_into(first.0, copy))
    }

    pub fn try_clone(&self, host: &mut Host) -> Option<Self> {
        let original = host.spoil(self.first.0);
        let copy = Self::new(|copy| T::clone_into(original, copy))?;
        assert_eq!(copy.state(), self.state());
        Some(copy)
    }

    /// After a call that the twin cannot follow.
    pub fn renew_twin(&mut self) {
        self.twin = Self::twin_of(&self.first).expect("there is memory for a clone");
    }

    pub fn state(&self) -> T::State {
        T::observe(self.first.0)
    }

    pub fn check(&self) {
        assert_eq!(self.state(), T::observe(self.twin.0));
    }

    /// Makes a call on both, and gives what `read` finds after it if it succeeds.
    pub fn both<R: PartialEq + Debug>(
        &mut self,
        host: &mut Host,
        call: impl Fn(*mut T) -> lgk_status,
        read: impl Fn() -> R,
    ) -> Option<R> {
        let result = (call(host.spoil(self.first.0)) == LGK_OK).then(&read);
        if let Some(result) = &result {
            allocator::relent();
            match call(self.twin.0) {
                LGK_OK => assert_eq!(&read(), result),
                LGK_OUT_OF_MEMORY => self.renew_twin(),
                status => panic!("the twin gave {status}: {}", crate::call::last_error()),
            }
        }
        self.check();
        result
    }

    /// `both`, for a call without results.
    pub fn change(&mut self, host: &mut Host, call: impl Fn(*mut T) -> lgk_status) -> bool {
        self.both(host, call, || ()).is_some()
    }

    /// A call on the first alone, as one that picks a random seed.
    pub fn change_first(&mut self, call: impl FnOnce(*mut T) -> lgk_status) -> bool {
        let has_changed = call(self.first.0) == LGK_OK;
        if has_changed {
            self.renew_twin();
        }
        self.check();
        has_changed
    }
}
