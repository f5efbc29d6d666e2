//! Values, instructions, attributes and code generation.

use super::{Findings, global};
use crate::attribute::{memory, unwind_table};
use crate::dialect::FLUSHING_SUBNORMALS;
use crate::{
    Context, Convention, Error, FastMath, Kind, Linkage, Machine, On, Opcode, Ordering, Output,
    Predicate, TypeKind, Update, Value,
};

pub fn kinds(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let samples = [
        ("ptr @sample", Kind::Function, TypeKind::Pointer(0)),
        ("ptr @alias", Kind::Alias, TypeKind::Pointer(0)),
        ("ptr @0", Kind::Variable, TypeKind::Pointer(0)),
        (
            "i64 ptrtoint (ptr @0 to i64)",
            Kind::Expression,
            TypeKind::Integer(64),
        ),
        ("[1 x ptr] [ptr @0]", Kind::Aggregate, TypeKind::Array(1)),
        ("{ ptr } { ptr @0 }", Kind::Aggregate, TypeKind::Struct),
        (
            "<2 x ptr> <ptr @0, ptr null>",
            Kind::Aggregate,
            TypeKind::Vector(2),
        ),
        ("[2 x i8] c\"ab\"", Kind::Data, TypeKind::Array(2)),
        ("<2 x i8> <i8 1, i8 2>", Kind::Data, TypeKind::Vector(2)),
        ("ptr addrspace(3) null", Kind::Zero, TypeKind::Pointer(3)),
        ("[3 x i8] zeroinitializer", Kind::Zero, TypeKind::Array(3)),
        ("half undef", Kind::Undefined, TypeKind::Float(16)),
        ("fp128 poison", Kind::Undefined, TypeKind::Float(128)),
        ("i7 1", Kind::Integer, TypeKind::Integer(7)),
        ("float 1.0", Kind::Float, TypeKind::Float(32)),
        ("double 1.0", Kind::Float, TypeKind::Float(64)),
    ];
    let variables = samples.iter().enumerate();
    let variables = variables.map(|(index, sample)| format!("@{index} = global {}\n", sample.0));
    let module = context.read_text(&format!(
        "{}@alias = alias i8, ptr @0\ndefine void @sample(i8 %byte) {{ ret void }}",
        String::from_iter(variables)
    ))?;
    for (variable, (text, kind, ty)) in module.variables().into_iter().zip(samples) {
        let contents = (variable.kind() == Kind::Variable).then(|| variable.initialiser());
        let found = contents.flatten().map(|one| (one.kind(), one.ty().kind()));
        findings.same(&format!("`{text}`"), found, Some((kind, ty)));
    }
    let function = global(&module, "sample");
    if function.kind() == Kind::Function {
        let (signature, block) = (function.contents_type(), function.blocks()[0]);
        let kinds = [
            function.parameters()[0],
            block.as_value(),
            block.terminator(),
        ]
        .map(Value::kind);
        findings.same(
            "a function's parts",
            kinds,
            [Kind::Parameter, Kind::Block, Kind::Instruction],
        );
        let kinds = [signature.kind(), signature.result().kind()];
        findings.same("a signature", kinds, [TypeKind::Function, TypeKind::Void]);
    }
    Ok(())
}

/// An instruction, and all that we read of it. Its operands are given by their names.
struct Sample {
    text: String,
    opcode: Opcode,
    operands: &'static str,
    predicate: Option<Predicate>,
    ordering: Option<Ordering>,
    update: Option<Update>,
}

fn sample(opcode: Opcode, text: impl Into<String>, operands: &'static str) -> Sample {
    Sample {
        text: text.into(),
        opcode,
        operands,
        predicate: None,
        ordering: None,
        update: None,
    }
}

#[rustfmt::skip]
fn samples() -> Vec<Sample> {
    use Opcode::*;
    let mut all = vec![
        sample(FNeg, "fneg float %x", "x"),
        sample(Alloca, "alloca i8, i32 %a", "a"),
        sample(Load, "load i32, ptr %p", "p"),
        sample(Store, "store i32 %a, ptr %p", "a p"),
        sample(GetElementPtr, "getelementptr i8, ptr %p, i32 %a", "p a"),
        sample(Trunc, "trunc i32 %a to i8", "a"),
        sample(ZExt, "zext i32 %a to i64", "a"),
        sample(SExt, "sext i32 %a to i64", "a"),
        sample(FpToUi, "fptoui float %x to i8", "x"),
        sample(FpToSi, "fptosi float %x to i8", "x"),
        sample(UiToFp, "uitofp i32 %a to float", "a"),
        sample(SiToFp, "sitofp i32 %a to float", "a"),
        sample(FpTrunc, "fptrunc float %x to half", "x"),
        sample(FpExt, "fpext float %x to double", "x"),
        sample(PtrToInt, "ptrtoint ptr %p to i64", "p"),
        sample(PtrToAddr, "ptrtoaddr ptr %p to i64", "p"),
        sample(IntToPtr, "inttoptr i32 %a to ptr", "a"),
        sample(BitCast, "bitcast i32 %a to float", "a"),
        sample(AddrSpaceCast, "addrspacecast ptr %p to ptr addrspace(1)", "p"),
        sample(Call, "call void %p(i32 %a, float %x)", "a x p"),
        sample(Select, "select i1 %c, i32 %a, i32 %b", "c a b"),
        sample(VaArg, "va_arg ptr %p, i32", "p"),
        sample(ExtractElement, "extractelement <2 x i32> %v, i32 %a", "v a"),
        sample(InsertElement, "insertelement <2 x i32> %v, i32 %a, i32 %b", "v a b"),
        sample(ShuffleVector, "shufflevector <2 x i32> %v, <2 x i32> %w, <2 x i32> <i32 3, i32 poison>", "v w"),
        sample(ExtractValue, "extractvalue { i32 } %s, 0", "s"),
        sample(InsertValue, "insertvalue { i32 } %s, i32 %a, 0", "s a"),
        sample(Freeze, "freeze i32 %a", "a"),
    ];
    let name = |opcode: Opcode| format!("{opcode:?}").to_lowercase();
    let integer = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    all.extend(integer.map(|opcode| sample(opcode, format!("{} i32 %a, %b", name(opcode)), "a b")));
    let float = [FAdd, FSub, FMul, FDiv, FRem];
    all.extend(float.map(|opcode| sample(opcode, format!("{} float %x, %y", name(opcode)), "x y")));

    let comparisons = {
        use Predicate::*;
        [
            (Eq, "eq"), (Ne, "ne"), (Ugt, "ugt"), (Uge, "uge"), (Ult, "ult"), (Ule, "ule"), (Sgt, "sgt"), (Sge, "sge"),
            (Slt, "slt"), (Sle, "sle"), (False, "false"), (Oeq, "oeq"), (Ogt, "ogt"), (Oge, "oge"), (Olt, "olt"),
            (Ole, "ole"), (One, "one"), (Ordered, "ord"), (Unordered, "uno"), (FUeq, "ueq"), (FUgt, "ugt"),
            (FUge, "uge"), (FUlt, "ult"), (FUle, "ule"), (FUne, "une"), (True, "true"),
        ]
    };
    all.extend(comparisons.map(|(predicate, name)| Sample {
        predicate: Some(predicate),
        ..match predicate as i32 >= Predicate::Eq as i32 {
            true => sample(ICmp, format!("icmp {name} i32 %a, %b"), "a b"),
            false => sample(FCmp, format!("fcmp {name} float %x, %y"), "x y"),
        }
    }));
    all.extend([
        (Ordering::Unordered, sample(Load, "load atomic i32, ptr %p unordered, align 4", "p")),
        (Ordering::Acquire, sample(Fence, "fence acquire", "")),
        (Ordering::Release, sample(Fence, "fence release", "")),
        (Ordering::AcquireRelease, sample(Fence, "fence acq_rel", "")),
        (Ordering::Sequential, sample(CompareExchange, "cmpxchg ptr %p, i32 %a, i32 %b seq_cst seq_cst", "p a b")),
    ].map(|(ordering, sample)| Sample { ordering: Some(ordering), ..sample }));
    let updates = {
        use Update::*;
        [
            (Exchange, "xchg"), (Add, "add"), (Sub, "sub"), (And, "and"), (Nand, "nand"), (Or, "or"), (Xor, "xor"),
            (Max, "max"), (Min, "min"), (UMax, "umax"), (UMin, "umin"), (FAdd, "fadd"),
        ]
    };
    all.extend(updates.map(|(update, name)| {
        let (value, operands) = if update == Update::FAdd { ("float %x", "p x") } else { ("i32 %a", "p a") };
        let text = format!("atomicrmw {name} ptr %p, {value} monotonic");
        Sample { ordering: Some(Ordering::Relaxed), update: Some(update), ..sample(AtomicUpdate, text, operands) }
    }));
    all
}

const PARAMETERS: &str =
    "i1 %c, i32 %a, i32 %b, float %x, float %y, ptr %p, <2 x i32> %v, <2 x i32> %w, { i32 } %s";

/// A block that ends in each way. Each is named after what we read of its end: the opcode, the condition and the targets.
const ENDS: &str = r#"
"Branch c yes no":            br i1 %c, label %yes, label %no
"Branch yes":                 br label %yes
"Switch no yes":              switch i32 %a, label %no [ i32 7, label %yes ]
"Invoke yes pad":             invoke void %p(i32 %a) to label %yes unwind label %pad
"CallBranch yes no":          callbr void asm "", "!i"() to label %yes [ label %no ]
"Unreachable":                unreachable
"Return":                     ret void
"Resume":                     resume i32 %a
yes:
  %phi = phi i32 [ %a, %no ], [ %b, %pad ]
  ret void
no:
  ret void
pad:
  %pad.value = landingpad i32 cleanup
  ret void
"#;

/// Microsoft's exceptions. Each instruction is followed by its opcode and its operands.
const FUNCLETS: [(&str, Opcode, &str); 5] = [
    (
        "first: %cleanup = cleanuppad within none []",
        Opcode::CleanupPad,
        "",
    ),
    (
        "cleanupret from %cleanup unwind label %second",
        Opcode::CleanupReturn,
        "cleanup second",
    ),
    (
        "second: %switch = catchswitch within %cleanup [label %third] unwind to caller",
        Opcode::CatchSwitch,
        "cleanup third",
    ),
    (
        "third: %catch = catchpad within %switch [ptr %p]",
        Opcode::CatchPad,
        "p switch",
    ),
    (
        "catchret from %catch to label %first",
        Opcode::CatchReturn,
        "catch first",
    ),
];

fn funclets(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let body = FUNCLETS.map(|sample| sample.0).join("\n");
    let module = context.read_text(&format!("define void @funclets(ptr %p) {{\n{body}\n}}"))?;
    let instructions = global(&module, "funclets").instructions();
    for (instruction, (text, opcode, operands)) in instructions.into_iter().zip(FUNCLETS) {
        let names = Vec::from_iter(instruction.operands().into_iter().map(Value::name));
        let found = (instruction.opcode(), names.join(" "));
        findings.same(&format!("`{text}`"), found, (Some(opcode), operands.into()));
    }
    Ok(())
}

pub fn instructions(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    funclets(context, findings)?;
    let samples = samples();
    let lines = String::from_iter(samples.iter().map(|sample| format!("{}\n", sample.text)));
    let module = context.read_text(&format!(
        "define void @plain({PARAMETERS}) {{\n{lines} ret void }}\ndefine void @ends({PARAMETERS}) {{{ENDS}}}"
    ))?;
    let names = |values: Vec<Value>| Vec::from_iter(values.into_iter().map(Value::name)).join(" ");
    let plain = global(&module, "plain").instructions();
    for (&instruction, sample) in plain.iter().zip(&samples) {
        let of = |part| format!("the {part} of `{}`", sample.text);
        findings.same(&of("opcode"), instruction.opcode(), Some(sample.opcode));
        findings.same(
            &of("list of operands"),
            &*names(instruction.operands()),
            sample.operands,
        );
        if instruction.is(sample.opcode) {
            findings.same(&of("predicate"), instruction.predicate(), sample.predicate);
            findings.same(&of("ordering"), instruction.ordering(), sample.ordering);
            findings.same(
                &of("operation"),
                sample.update.and_then(|_| instruction.update()),
                sample.update,
            );
        }
        if sample.opcode == Opcode::ShuffleVector && instruction.is(sample.opcode) {
            findings.same(&of("mask"), instruction.shuffle_mask(), vec![Some(3), None]);
        }
    }

    let blocks = global(&module, "ends").blocks();
    let (ends, &[yes, _, pad]) = blocks.split_last_chunk().expect("the sample has them");
    for block in ends {
        let (end, expected) = (block.terminator(), block.as_value().name());
        let targets = block
            .successors()
            .into_iter()
            .map(|target| target.as_value());
        let parts = names(end.condition().into_iter().chain(targets).collect());
        let opcode = end
            .opcode()
            .map(|opcode| format!("{opcode:?}"))
            .unwrap_or_default();
        findings.same(
            "a block's end",
            format!("{opcode} {parts}").trim(),
            &expected,
        );
        if end.is(Opcode::Switch) {
            let cases = Vec::from_iter(
                end.cases()
                    .into_iter()
                    .map(|case| (case.0.as_unsigned(), case.1)),
            );
            findings.same(
                "a switch",
                (&*end.operand(0).name(), cases),
                ("a", vec![(Some(7), yes)]),
            );
        }
    }
    let [phi, landing] = [yes, pad].map(|block| block.instructions()[0]);
    findings.same(
        "a phi and a landing pad",
        [phi.opcode(), landing.opcode()],
        [Opcode::Phi, Opcode::LandingPad].map(Some),
    );
    findings.same("a phi's list of values", &*names(phi.operands()), "a b");

    let mut floats = plain
        .into_iter()
        .filter(|one| one.fast_math().is_some() && one.operands().len() == 2);
    for (liberties, text) in [
        (FastMath::CONTRACT, "fadd contract float"),
        (FastMath::NO_SIGNED_ZEROS, "fsub nsz float"),
        (FastMath::SAFE, "fmul reassoc nsz arcp contract afn float"),
    ] {
        let printed = format!("{:?}", floats.next().map(|float| float.allow(liberties)));
        findings.prints("a liberty of floats", &printed, text);
    }
    Ok(())
}

pub fn globals(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let linkages = [
        ("global i8 0", Linkage::External),
        ("weak global i8 0", Linkage::External),
        (
            "available_externally global i8 0",
            Linkage::AvailableElsewhere,
        ),
        ("internal global i8 0", Linkage::Internal),
        ("private unnamed_addr global i8 0", Linkage::Internal),
        ("extern_weak global i8", Linkage::External),
    ];
    let lines = linkages
        .iter()
        .enumerate()
        .map(|(index, one)| format!("@{index} = {}\n", one.0));
    let module = context.read_text(&String::from_iter(lines))?;
    for (variable, (text, linkage)) in module.variables().into_iter().zip(linkages) {
        let found = (
            variable.linkage(),
            variable.is_optional(),
            variable.has_significant_address(),
        );
        let expected = (
            linkage,
            text.starts_with("extern_weak"),
            !text.contains("unnamed_addr"),
        );
        findings.same(&format!("the linkage of `{text}`"), found, expected);
    }
    let first = module.variables()[0];
    first.hide();
    findings.prints("hiding a global", &format!("{first:?}"), "hidden global");
    Ok(())
}

pub fn attributes(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let printed = |change: &dyn for<'c> Fn(&'c Context, Value<'c>)| {
        let (module, pointer) = (context.module(""), context.pointer());
        change(
            context,
            module.add_function("f", pointer.function(&[pointer; 2])),
        );
        module.to_string()
    };
    for (place, name, number, text) in [
        (On::Function, "memory", memory::NONE, "memory(none)"),
        (
            On::Function,
            "memory",
            memory::WRITES_ARGUMENTS,
            "memory(argmem: write)",
        ),
        (
            On::Function,
            "memory",
            memory::INACCESSIBLE,
            "memory(inaccessiblemem: readwrite)",
        ),
        (
            On::Function,
            "uwtable",
            unwind_table::ASYNCHRONOUS,
            "{ uwtable }",
        ),
        (On::Result, "align", 16, "align 16 ptr @f"),
        (On::Parameter(1), "captures", 0, "(ptr, ptr captures(none))"),
    ] {
        let found = printed(&|context, function| {
            function.add_attribute(place, context.attribute(name, number))
        });
        findings.prints(&format!("the attribute `{name}`"), &found, text);
    }
    for (convention, text) in [
        (Convention::C, "declare ptr @f"),
        (Convention::PtxKernel, "ptx_kernel"),
        (Convention::AmdKernel, "amdgpu_kernel"),
    ] {
        let found = printed(&|_, function| function.set_calling_convention(convention));
        findings.prints("a calling convention", &found, text);
    }
    let found = printed(&|context, function| {
        function.add_attribute(On::Function, context.flushing_subnormals())
    });
    let spelling = FLUSHING_SUBNORMALS[usize::from(context.knows_attribute("denormal_fpenv"))];
    findings.prints("flushing subnormals", &found, spelling);
    Ok(())
}

pub fn generation(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let module =
        context.read_text("@far = external global i8\ndefine ptr @f() { ret ptr @far }")?;
    let machine = Machine::new("x86_64-unknown-linux-gnu", "", "")?;
    machine.adopt(&module);
    let text = machine.emit(module, Output::Assembly)?;
    findings.prints(
        "position-independent assembly",
        &String::from_utf8_lossy(&text),
        "far@GOTPCREL",
    );
    Ok(())
}
