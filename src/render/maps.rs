//! The classified map as a table, with its totals.

use std::io::{self, Write};

use super::space::{Total, totals_by_class, totals_by_owner};
use super::style::{self, ALARM, FAINT, HEADING, PLAIN, Painted};
use super::words::process_name;
use crate::classify::family_of_library;
use crate::model::{Class, Named, Process, Region, Usage, counted, size_text};

/// How many owners the summary lists when the table is shown too.
const OWNERS: usize = 15;

fn usage_columns(usage: Option<Usage>, shown: bool) -> String {
    let sizes = usage.map(|usage| [usage.resident, usage.dirty, usage.swapped].map(size_text)).unwrap_or_default();
    sizes.iter().filter(|_| shown).map(|size| format!(" {size:>10}")).collect()
}

pub fn write(process: &Process, summary_only: bool, out: &mut dyn Write) -> io::Result<()> {
    let regions = &process.space.regions;
    let source = process
        .facts
        .source
        .as_ref()
        .map(|source| format!(" ({})", source.name))
        .filter(|_| process.facts.pid.is_none());
    let title =
        format!("{} of {}{}", counted(regions.len(), "mapping"), process_name(process), source.unwrap_or_default());
    writeln!(out, "{}", Painted(HEADING, &title))?;
    let has_usage = regions.iter().any(|region| region.mapping.usage.is_some());
    let usage_heading =
        if has_usage { format!(" {:>10} {:>10} {:>10}", "RESIDENT", "DIRTY", "SWAPPED") } else { String::new() };
    if !summary_only {
        let digits = regions
            .iter()
            .map(|region| format!("{:x}", region.mapping.end.0).len())
            .filter(|&digits| digits < 16)
            .max()
            .unwrap_or(8);
        let heading =
            format!("  {:digits$} {:digits$} PERM {:>10}{usage_heading}  {:16} NAME", "START", "END", "SIZE", "CLASS");
        writeln!(out, "\n{}", Painted(FAINT, &heading))?;
        for region in regions {
            let mapping = &region.mapping;
            let is_hit = process.fault.as_ref().is_some_and(|fault| mapping.contains(fault.address));
            let (start, end, size) = (mapping.start.0, mapping.end.0, size_text(mapping.size()));
            let (mark, usage) =
                (Painted(ALARM, if is_hit { ">" } else { " " }), usage_columns(mapping.usage, has_usage));
            let class = Painted(style::of_class(region.class), region.class.name());
            write!(out, "{mark} {start:0digits$x} {end:0digits$x} {} {size:>10}{usage}  {class:16} ", mapping.perms)?;
            writeln!(out, "{}{}", Painted(PLAIN, &name(region)), Painted(FAINT, &remarks(region)))?;
        }
    }
    let mut totals = |heading: &str, totals: &[Total], name: &dyn Fn(&Region) -> &str| {
        writeln!(out, "\n{}", Painted(FAINT, &format!("  MAPPINGS {:>10}{usage_heading}  {heading}", "SIZE")))?;
        totals.iter().try_for_each(|total| {
            let (size, usage) = (size_text(total.size), usage_columns(total.usage, has_usage));
            writeln!(
                out,
                "  {:>8} {size:>10}{usage}  {}",
                total.mappings,
                Painted(style::of_class(total.first.class), name(total.first))
            )
        })
    };
    totals("CLASS", &totals_by_class(regions), &|region| region.class.name())?;
    let owners = totals_by_owner(regions);
    let (shown, rest) = owners.split_at(if summary_only { owners.len() } else { owners.len().min(OWNERS) });
    if !shown.is_empty() {
        totals("OWNER", shown, &|region| region.owner.as_deref().unwrap_or_default())?;
    }
    if !rest.is_empty() {
        writeln!(
            out,
            "  {}",
            Painted(FAINT, &format!("… {} (--summary lists all)", counted(rest.len(), "smaller owner")))
        )?;
    }
    Ok(())
}

fn name(region: &Region) -> String {
    region.mapping.path.as_ref().or(region.owner.as_ref()).map(|name| format!("{name}  ")).unwrap_or_default()
}

fn remarks(region: &Region) -> String {
    let mapping = &region.mapping;
    let family = region.owner.as_deref().filter(|_| region.class == Class::Code).and_then(family_of_library);
    let mut remarks =
        family.map_or_else(|| region.description.to_string(), |family| format!("{} ({family})", region.description));
    // The kernel calls every shared-memory object deleted.
    if mapping.deleted && !region.class.is_shared_memory() {
        remarks += "; deleted";
    }
    if mapping.dumped == Some(0) && mapping.perms.write == Some(true) {
        remarks += "; not in the core";
    }
    remarks
}
