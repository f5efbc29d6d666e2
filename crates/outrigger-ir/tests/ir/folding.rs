//! The builder's folds must not change a value.

use outrigger_ir::{Builder, Index, Op, Operator, Type};

#[test]
fn only_a_conversion_that_loses_nothing_is_undone() {
    let b = &mut Builder::default();
    let [narrow, wide] = [Type::U32, Type::U64].map(|ty| b.define(ty, Op::Index(Index::Item(0))));
    let (widened, truncated) = (b.convert(narrow, Type::U64), b.convert(wide, Type::U32));
    assert_eq!(b.convert(widened, Type::U32), narrow);
    assert_ne!(b.convert(truncated, Type::U64), wide);
    let high = b.apply(Operator::High, &[wide]);
    assert_eq!(b.apply(Operator::Join, &[truncated, high]), wide);
}

#[test]
fn constants_wrap_at_their_own_width() {
    let (b, word) = (&mut Builder::default(), |bits| Type::U32.constant(bits));
    assert_eq!(b.add(word(0xffff_ffff), word(2)), word(1));
    assert_eq!(
        b.apply(Operator::MulHigh, &[word(0xffff_ffff), word(6)]),
        word(5)
    );
    assert_eq!(
        b.apply(Operator::ShrSigned, &[word(0x8000_0000), word(4)]),
        word(0xf800_0000)
    );
    assert_eq!(b.apply(Operator::LeadingZeros, &[word(1)]), word(31));
    assert_eq!(
        b.apply(Operator::LessSigned, &[word(0x8000_0000), word(0)])
            .bits(),
        Some(1)
    );
    assert!(b.take().is_empty());
}
