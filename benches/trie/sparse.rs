//! sprs's products with the reachability matrix. The peer is whichever form is fastest here.

use logitkit::Vocab;
use logitkit::ndarray::Array2;
use logitkit::trie::Trie;
use logitkit::trie::sprs::{CsMatI, prod};

use crate::time;

pub struct Sparse {
    by_token: CsMatI<f32, u32>,
    by_node: CsMatI<f32, u32>,
}

type Product<Dense> = fn(&Sparse, &Dense, &mut Dense);

impl Sparse {
    pub fn new(vocab: &Vocab) -> Self {
        let by_token = Trie::new(vocab).unwrap().reachability().unwrap();
        let by_node = by_token.transpose_view().to_csr();
        Self { by_token, by_node }
    }

    pub fn fastest_for_one(&self, weights: &[f32], sums: &mut [f32]) -> Product<[f32]> {
        let gather: Product<[f32]> = |sparse, weights, sums| {
            sums.fill(0.0);
            prod::mul_acc_mat_vec_csr(sparse.by_node.view(), weights, sums);
        };
        let scatter: Product<[f32]> = |sparse, weights, sums| {
            sums.fill(0.0);
            prod::mul_acc_mat_vec_csc(sparse.by_token.transpose_view(), weights, sums);
        };
        self.fastest(&[("CSR", gather), ("CSC", scatter)], weights, sums)
    }

    /// `weights` has a column for each row of the batch.
    pub fn fastest_for_many(
        &self,
        weights: &Array2<f32>,
        sums: &mut Array2<f32>,
    ) -> Product<Array2<f32>> {
        let gather: Product<Array2<f32>> = |sparse, weights, sums| {
            sums.fill(0.0);
            prod::csr_mulacc_dense_rowmaj(sparse.by_node.view(), weights.view(), sums.view_mut());
        };
        let scatter: Product<Array2<f32>> = |sparse, weights, sums| {
            sums.fill(0.0);
            let matrix = sparse.by_token.transpose_view();
            prod::csc_mulacc_dense_rowmaj(matrix, weights.view(), sums.view_mut());
        };
        self.fastest(
            &[("CSR batch", gather), ("CSC batch", scatter)],
            weights,
            sums,
        )
    }

    fn fastest<Dense: ?Sized>(
        &self,
        forms: &[(&str, Product<Dense>)],
        weights: &Dense,
        sums: &mut Dense,
    ) -> Product<Dense> {
        let best_time = |(name, product): &&(&str, Product<Dense>)| {
            let best = (0..5)
                .map(|_| time(|| product(self, weights, sums)))
                .min()
                .unwrap();
            eprintln!("sprs, {name}: {best:.2?}");
            best
        };
        forms.iter().min_by_key(best_time).unwrap().1
    }
}
