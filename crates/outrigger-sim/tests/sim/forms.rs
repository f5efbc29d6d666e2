//! Of many thousand spellings of instructions, the simulator loads just those that `ptxas` accepts.

use std::collections::HashSet;
use std::process::Command;

use crate::cu;
use crate::cuda::{Context, HEADER};

/// `{a,b,}` stands for each of its choices. An operand `0` or `1` is a register of the first or the second type.
const PATTERNS: &str = "
    {add,sub,mul,div}{,.rn,.rz,.approx,.full}{,.ftz}{,.sat,.relu}.FLOAT 0 0 0
    {fma,mad}{,.rn,.rm}{,.ftz}{,.sat,.relu}.FLOAT 0 0 0 0
    {rcp,sqrt,rsqrt,sin,lg2,ex2,tanh,abs,neg}{,.rn,.approx}{,.ftz}.FLOAT 0 0
    {min,max}{,.ftz}{,.NaN}{,.xorsign.abs,.relu}.{FLOAT,INTEGER} 0 0 0
    {add,sub,div,rem,and,xor,copysign}{,.cc,.sat}.{INTEGER,pred} 0 0 0
    {mul,mul24}{,.lo,.hi}{,.cc,.sat}.INTEGER 0 0 0
    {mad,mad24}{,.lo,.hi}{,.cc,.sat}.INTEGER 0 0 0 0
    {abs,neg,not,cnot,brev,mov}.{FLOAT,INTEGER,pred} 0 0
    setp.{eq,lt,lo,ltu}{,.ftz}.{FLOAT,INTEGER} %p0 0 0
    set.{eq,ltu}{,.ftz}.{FLOAT,u16,s32,b32}.{FLOAT,b16,u64} 0 1 1
    cvt{,.rn,.rp,.rzi}{,.ftz}{,.sat}.NUMBER.NUMBER 0 1
    cvt{,.rn,.rz,.rna}{,.ftz,.relu,.satfinite,.relu.satfinite}.{f16,bf16,tf32,f32}.{f16,tf32,f32,f64,f16x2} 0 1
    cvt{,.rn,.rz,.rm}{,.sat,.relu,.satfinite}.PAIR.{f32,f16} 0 1 1
    cvt{,.rn,.rz}{,.relu,.satfinite}.PAIR.PAIR 0 1
    ld{,.weak,.relaxed,.acquire,.release}{,.cta,.sys}{,.global,.shared,.local}.{u32,f16,b128} 0 [%d1]
    st{,.weak,.relaxed,.acquire,.release}{,.cta,.sys}{,.global,.shared,.local}.{u32,f16,b128} [%d1] 0
    atom{,.shared,.local}.{add,min,inc,and,exch}{,.noftz}.{FLOAT,INTEGER,b128} 0 [%d1] 0
    red{,.volatile,.relaxed,.acquire,.release}{,.gpu}.add.u32 [%d1] 0
    red{,.shared}.{add,max,or}{,.noftz}.v2.{FLOAT,b32} [%d1] (0,0)
";

const SETS: [(&str, &str); 4] = [
    ("FLOAT", "{f16,f16x2,bf16,bf16x2,f32,f64}"),
    (
        "INTEGER",
        "{b8,b16,b32,b64,u16,u32,u64,s8,s16,s32,s64,u16x2,s16x2}",
    ),
    ("NUMBER", "{u8,u32,u64,s8,s16,s32,f16,bf16,f32,f64}"),
    ("PAIR", "{f16x2,bf16x2,e4m3x2,e5m2x2}"),
];

pub fn expand(pattern: &str, all: &mut Vec<String>) {
    let Some((before, after)) = pattern.split_once('}') else {
        return all.push(pattern.into());
    };
    let (before, choices) = before.rsplit_once('{').unwrap();
    choices
        .split(',')
        .for_each(|choice| expand(&format!("{before}{choice}{after}"), all));
}

fn register(ty: &str) -> Option<&'static str> {
    Some(match ty {
        "pred" => "%p0",
        "e4m3x2" | "e5m2x2" => "%h0",
        _ => match ty.trim_start_matches(['b', 'u', 's', 'f', 't']) {
            "8" | "16" => "%h0",
            "32" | "16x2" => "%r0",
            "64" => "%d0",
            "128" => "%q0",
            _ => return None,
        },
    })
}

fn instruction(form: &str) -> String {
    let (name, operands) = form.split_once(' ').unwrap();
    let registers: Vec<_> = name.split('.').filter_map(register).collect();
    let operands = operands.split(' ').map(|operand| match operand {
        "(0,0)" => format!("{{{0}, {0}}}", registers[0]),
        _ => operand
            .parse()
            .map_or(operand, |index: usize| registers[index])
            .into(),
    });
    format!("{name} {};\n", Vec::from_iter(operands).join(", "))
}

fn module(body: &str) -> String {
    // Some matrices of 8-bit floats need that version.
    let header = HEADER.replace("8.5", "8.7");
    format!(
        "{header}.entry k() {{ .reg .b16 %h0; .reg .b32 %r0; .reg .f32 %f0; .reg .f64 %g0; .reg .b64 %d<2>; .reg .b128 %q0; .reg .pred %p0;\n{body}}}"
    )
}

#[test]
fn the_simulator_and_ptxas_accept_the_same_forms() {
    let (patterns, mut forms) = (
        SETS.iter()
            .fold(PATTERNS.to_owned(), |text, set| text.replace(set.0, set.1)),
        Vec::new(),
    );
    patterns
        .trim()
        .lines()
        .for_each(|pattern| expand(pattern.trim(), &mut forms));
    let forms = Vec::from_iter(HashSet::<_>::from_iter(
        forms.iter().map(|form| instruction(form)),
    ));
    compare(&forms, 500);
}

/// Each form is a line. There must be `least` that are legal, and as many that are not.
pub fn compare(forms: &[String], least: usize) {
    let Some(ptxas) = outrigger_testkit::tool("ptxas") else {
        return;
    };
    // ptxas goes on after an error, and gives the line of each.
    let (file, first_line) = (
        tempfile::NamedTempFile::new().unwrap(),
        HEADER.lines().count() + 2,
    );
    std::fs::write(&file, module(&forms.concat())).unwrap();
    let output = Command::new(ptxas)
        .args(["-arch=sm_90", "-o", "/dev/null"])
        .arg(file.path())
        .output()
        .unwrap();
    let index = |line: &str| {
        Some(
            line.split_once("; error")?
                .0
                .rsplit(' ')
                .next()?
                .parse::<usize>()
                .ok()?
                - first_line,
        )
    };
    let refused: HashSet<usize> = String::from_utf8_lossy(&output.stderr)
        .lines()
        .filter_map(index)
        .collect();
    assert!(
        refused.len() > least && forms.len() > refused.len() + least,
        "{} of {}",
        refused.len(),
        forms.len()
    );

    let (context, mut disputed) = (Context::new(), Vec::new());
    for (index, form) in forms.iter().enumerate() {
        match (context.load(&module(form)), refused.contains(&index)) {
            (Ok(loaded), false) => cu!(cuModuleUnload(loaded.0)).unwrap(),
            (Err(error), true) => assert_eq!(error.code, 218, "{form}"),
            (Ok(_), true) => disputed.push(format!("only ptxas refuses {form}")),
            (Err(error), false) => disputed.push(format!("{}, in {form}", error.report)),
        }
    }
    disputed.sort();
    assert!(disputed.is_empty(), "\n{}", disputed.concat());
}
