//! Tells processes apart by where their modules were loaded.
//!
//! Each process has its own random load addresses, but the distances between its libraries are the same as in its
//! peers. So the addresses at which two sites were seen are one set, shifted. Sites whose sets are shifts of each
//! other form a family, and a frame's place in its family's set is a key that only its own process's frames have.

use std::num::NonZeroU64;

use rustc_hash::FxHashMap;

use super::rows::{FrameTable, Row};

pub type Key = NonZeroU64;

/// Pages over which a 64-bit kernel spreads the libraries, and the lowest page that such a library can have.
const RANDOM_PAGES: u64 = 1 << 28;
/// Libraries of one process lie within this many pages of each other.
const NEARBY_PAGES: u64 = 1 << 22;
const SAMPLE: usize = 24;
/// A site is held against this many families, which bounds the work when no two stacks are alike.
const FAMILIES_TRIED: usize = 6;

/// The pages at which a family's first site lies, or would lie, in each process. Sorted.
struct Family(Vec<u64>);

impl Family {
    /// The one member within `tolerance` of `page`, or how many there are.
    fn member_near(&self, page: u64, tolerance: u64) -> Result<u64, usize> {
        let from = self.0.partition_point(|&member| member < page.saturating_sub(tolerance));
        match self.0[from..].iter().take(2).take_while(|&&member| member <= page.saturating_add(tolerance)).count() {
            1 => Ok(self.0[from]),
            count => Err(count),
        }
    }

    /// Kernels that align large libraries make distances vary. A near miss counts where chance gives one in 128.
    fn tolerance(&self) -> u64 {
        RANDOM_PAGES / 256 / self.0.len().max(2) as u64
    }

    /// The shift, and the tolerance, under which a site's pages are members.
    fn fit(&self, pages: &[u64]) -> Option<(u64, u64)> {
        let sample: Vec<u64> = pages.iter().copied().step_by(pages.len().div_ceil(SAMPLE)).collect();
        let fits = |shift: u64, tolerance, fewest: usize| {
            let hits = sample.iter().filter(|page| self.member_near(page.wrapping_sub(shift), tolerance).is_ok());
            hits.count() >= fewest.max((sample.len() * self.0.len().min(pages.len()) / pages.len()) * 7 / 8)
        };
        // Both sets are sorted, so their ends match unless some processes are missing from one.
        let ends = |set: &[u64]| [set[0], set[1 % set.len()], set[set.len() - 1]];
        let mut shifts: Vec<u64> =
            ends(pages).iter().flat_map(|page| ends(&self.0).map(|member| page.wrapping_sub(member))).collect();
        let middle = pages[pages.len() / 2];
        let nearest = self.0.partition_point(|&member| member < middle);
        shifts.extend(self.0[nearest.saturating_sub(16)..].iter().take(32).map(|member| middle.wrapping_sub(*member)));
        if let Some(&shift) = shifts.iter().find(|&&shift| pages.len() > 1 && fits(shift, 0, 2)) {
            return Some((shift, 0));
        }
        let tolerance = Some(self.tolerance()).filter(|_| pages[0] >= RANDOM_PAGES)?;
        let is_short = |shift: u64| shift.min(shift.wrapping_neg()) < NEARBY_PAGES;
        let shift = fits(0, tolerance, sample.len().min(2)).then_some(0);
        Some((
            shift.or_else(|| shifts.into_iter().find(|&shift| is_short(shift) && fits(shift, tolerance, 4)))?,
            tolerance,
        ))
    }
}

/// How a site's pages become members of a family.
#[derive(Clone, Copy)]
struct Placing {
    family: usize,
    shift: u64,
    tolerance: u64,
}

struct Site {
    first: Row,
    pages: Vec<u64>,
    count: usize,
    placing: Option<Placing>,
}

/// A key for each row whose address tells its process from others.
pub fn keys(rows: &[Row], table: &FrameTable) -> Vec<Option<Key>> {
    let (mut sites, mut index) = (Vec::<Site>::new(), FxHashMap::default());
    for (row, address) in rows.iter().filter_map(|row| Some((row, row.address()?))) {
        let site = *index.entry(row.site()).or_insert_with(|| {
            sites.push(Site { first: *row, pages: Vec::new(), count: 0, placing: None });
            sites.len() - 1
        });
        let site = &mut sites[site];
        site.count += 1;
        if site.pages.last() != Some(&(address >> 12)) {
            site.pages.push(address >> 12);
        }
    }
    for site in &mut sites {
        site.pages.sort_unstable();
        site.pages.dedup();
    }
    let families = place(&mut sites, table);
    let key = |row: &Row| {
        let page = row.address()? >> 12;
        let Placing { family, shift, tolerance } = sites[index[&row.site()]].placing?;
        let member = page.wrapping_sub(shift);
        let member = if tolerance == 0 { member } else { families[family].member_near(member, tolerance).ok()? };
        Key::new(member.wrapping_add((family as u64 + 1) << 40))
    };
    rows.iter().map(key).collect()
}

fn place(sites: &mut [Site], table: &FrameTable) -> Vec<Family> {
    let mut families: Vec<Family> = Vec::new();
    // By module: the placing that its first page would have.
    let mut modules: FxHashMap<u32, Placing> = FxHashMap::default();
    // The sites that most processes have found the families. One that all have at one address tells nothing.
    let mut order: Vec<&mut Site> = sites.iter_mut().filter(|site| site.pages.len() > 1 || site.count == 1).collect();
    order.sort_by_key(|site| std::cmp::Reverse(site.pages.len().ilog2()));
    for site in order {
        let load = table[&site.first].load(&site.first);
        let into_module =
            load.zip(site.first.address()).map(|((_, base), address)| (address >> 12).wrapping_sub(base >> 12));
        if load.is_some_and(|(_, base)| base == 0)
            || site.pages.len() == 1 && site.pages[0] < RANDOM_PAGES && load.is_none()
        {
            continue;
        }
        let by_module = load.zip(into_module).and_then(|((module, _), pages)| {
            modules.get(&module).map(|placing| Placing { shift: placing.shift.wrapping_add(pages), ..*placing })
        });
        let by_fit = || {
            let fits = families.iter().take(FAMILIES_TRIED).enumerate().filter_map(|(family, members)| {
                members.fit(&site.pages).map(|(shift, tolerance)| Placing { family, shift, tolerance })
            });
            fits.min_by_key(|placing| placing.tolerance)
        };
        let placing = by_module.or_else(by_fit).unwrap_or(Placing { family: families.len(), shift: 0, tolerance: 0 });
        if placing.family == families.len() {
            families.push(Family(site.pages.clone()));
        } else if site.pages.len() > 1 {
            let family = &mut families[placing.family];
            let members = site.pages.iter().map(|page| page.wrapping_sub(placing.shift));
            let new: Vec<u64> = members.filter(|&page| family.member_near(page, placing.tolerance) == Err(0)).collect();
            if !new.is_empty() {
                family.0.extend(new);
                family.0.sort();
            }
        }
        if let Some(((module, _), pages)) = load.zip(into_module) {
            modules.entry(module).or_insert(Placing { shift: placing.shift.wrapping_sub(pages), ..placing });
        }
        site.placing = Some(placing);
    }
    families
}
