//! sprs's products with the reachability matrix. The peer is whichever form is fastest here.

use std::time::Duration;

use logitkit::Vocab;
use logitkit::ndarray::Array2;
use logitkit::trie::Trie;
use logitkit::trie::sprs::{CsMatI, prod};

use crate::time;

pub struct Sparse {
    by_token: CsMatI<f32, u32>,
    by_node: CsMatI<f32, u32>,
    /// Where the product puts each of our nodes.
    pub places: Vec<usize>,
}

type Product<Dense> = unsafe fn(&Sparse, &Dense, &mut Dense);

/// One form of the product, which this CPU can run.
pub struct Peer<'a, Dense: ?Sized>(&'a Sparse, Product<Dense>);

impl<Dense: ?Sized> Peer<'_, Dense> {
    pub fn multiply(&self, weights: &Dense, sums: &mut Dense) {
        // SAFETY: `Sparse::fastest` found the CPU's features.
        unsafe { self.1(self.0, weights, sums) }
    }
}

impl Sparse {
    /// The matrix as the trie exports it.
    pub fn new(vocab: &Vocab) -> Self {
        let by_token = Trie::new(vocab).unwrap().reachability().unwrap();
        Self::with_places(by_token.clone(), (0..by_token.cols()).collect())
    }

    /// The nodes in the order that the tokens first reach them, so that a product writes most of
    /// them in turn.
    pub fn renumbered(&self) -> Self {
        let (mut places, mut next) = (vec![None; self.places.len()], 0..);
        let mut place =
            |&node: &u32| *places[node as usize].get_or_insert_with(|| next.next().unwrap());
        let mut columns: Vec<u32> = self.by_token.indices().iter().map(&mut place).collect();
        let starts = self.by_token.indptr().raw_storage().to_vec();
        for row in starts.windows(2) {
            columns[row[0] as usize..row[1] as usize].sort_unstable();
        }
        let by_token = CsMatI::new(
            self.by_token.shape(),
            starts,
            columns,
            self.by_token.data().to_vec(),
        );
        Self::with_places(
            by_token,
            places.iter().map(|place| place.unwrap() as usize).collect(),
        )
    }

    fn with_places(by_token: CsMatI<f32, u32>, places: Vec<usize>) -> Self {
        let by_node = by_token.transpose_view().to_csr();
        Self {
            by_token,
            by_node,
            places,
        }
    }

    pub fn fastest_for_one(&self, weights: &[f32], sums: &mut [f32]) -> Peer<'_, [f32]> {
        self.fastest([Self::gather_one, Self::scatter_one], weights, sums)
    }

    /// `weights` has a column for each row of the batch.
    pub fn fastest_for_many(
        &self,
        weights: &Array2<f32>,
        sums: &mut Array2<f32>,
    ) -> Peer<'_, Array2<f32>> {
        self.fastest([Self::gather_many, Self::scatter_many], weights, sums)
    }

    fn fastest<Dense: ?Sized>(
        &self,
        forms: [Product<Dense>; 2],
        weights: &Dense,
        sums: &mut Dense,
    ) -> Peer<'_, Dense> {
        #[cfg(target_arch = "x86_64")]
        assert!(
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            "the peer is built for AVX2"
        );
        let (peers, mut best) = (forms.map(|form| Peer(self, form)), [Duration::MAX; 2]);
        for _ in 0..10 {
            for (peer, best) in peers.iter().zip(&mut best) {
                *best = time(|| peer.multiply(weights, sums)).min(*best);
            }
        }
        eprintln!(
            "sprs takes {:.2?} by node and {:.2?} by token",
            best[0], best[1]
        );
        Peer(self, forms[usize::from(best[1] < best[0])])
    }

    // Each of these is its product's only caller, so sprs is inlined and gets the wider vectors.

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn gather_one(&self, weights: &[f32], sums: &mut [f32]) {
        sums.fill(0.0);
        prod::mul_acc_mat_vec_csr(self.by_node.view(), weights, sums);
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn scatter_one(&self, weights: &[f32], sums: &mut [f32]) {
        sums.fill(0.0);
        prod::mul_acc_mat_vec_csc(self.by_token.transpose_view(), weights, sums);
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn gather_many(&self, weights: &Array2<f32>, sums: &mut Array2<f32>) {
        sums.fill(0.0);
        prod::csr_mulacc_dense_rowmaj(self.by_node.view(), weights.view(), sums.view_mut());
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn scatter_many(&self, weights: &Array2<f32>, sums: &mut Array2<f32>) {
        sums.fill(0.0);
        let matrix = self.by_token.transpose_view();
        prod::csc_mulacc_dense_rowmaj(matrix, weights.view(), sums.view_mut());
    }
}
