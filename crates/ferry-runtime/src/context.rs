//! One open device, with its memory pool, its mapping table and the images that are loaded on it.

use crate::device::{Allocation, Device, DeviceAddress, DeviceError, LoadedImage, Note, Result};
use crate::host::HostRange;
use crate::image::{Entry, Image};
use crate::mapping::{Environment, Mapping, Storage};
use crate::pool::{Block, Pool};
use crate::settings::{DeviceKind, SETTINGS};
use crate::stop::stop;
use crate::text::Text;
use crate::{launch, lock, observe, ompt};
use ferry_abi::image::EntryKind;
use ferry_abi::side_table::Role;
use ferry_diagnostic::Diagnostic;
use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

pub struct Context {
    pub device: Arc<dyn Device>,
    pub kind: DeviceKind,
    pub number: u32,
    pub device_count: u32,
    pub mappings: Environment,
    pub pool: Pool,
    /// What `omp_target_alloc` has handed out, with each one's size.
    pub program_blocks: Mutex<BTreeMap<DeviceAddress, (Block, usize)>>,
    /// The same, for host memory under `unified_shared_memory`.
    pub shared_blocks: Mutex<BTreeMap<usize, usize>>,
    /// In the order of registration.
    images: Mutex<Vec<Arc<Loaded>>>,
    /// Each kernel's image and index there, by the address of its entry.
    kernels: RwLock<BTreeMap<usize, (Arc<Loaded>, usize)>>,
    /// How many of the process's registrations `images` reflects.
    registrations: AtomicU64,
}

/// An image, and its code on one device.
pub struct Loaded {
    // Declared first, so that it is dropped while the image is still there.
    pub code: Box<dyn LoadedImage>,
    pub image: Arc<Image>,
    claims: Mutex<Claims>,
}

/// What an image has put in the mapping table.
#[derive(Default)]
struct Claims {
    variables: Vec<(usize, Option<Block>)>,
    cells: Vec<(HostRange, DeviceAddress)>,
}

impl Context {
    pub fn new(device: Arc<dyn Device>, kind: DeviceKind, number: u32, device_count: u32) -> Self {
        Self {
            pool: Pool::new(device.clone(), SETTINGS.pool_bytes),
            device,
            kind,
            number,
            device_count,
            mappings: Environment::default(),
            program_blocks: Mutex::default(),
            shared_blocks: Mutex::default(),
            images: Mutex::default(),
            kernels: RwLock::default(),
            registrations: AtomicU64::new(0),
        }
    }

    pub fn allocate(&self, request: &Allocation) -> Result<Block> {
        observe::allocation(self, request, || self.pool.allocate(request))
    }

    pub fn kernel(&self, entry: usize) -> Option<(Arc<Loaded>, usize)> {
        self.kernels.read().unwrap_or_else(PoisonError::into_inner).get(&entry).cloned()
    }

    /// Loads those of the `registered` images that are new here.
    #[inline]
    pub fn catch_up(
        &self,
        registrations: u64,
        registered: impl FnOnce() -> Vec<Arc<Image>>,
    ) -> Result<()> {
        if self.registrations.load(Ordering::Acquire) < registrations {
            let mut images = lock(&self.images);
            self.load_new(&mut images, registered())?;
            self.registrations.fetch_max(registrations, Ordering::Release);
        }
        Ok(())
    }

    fn load_new(&self, images: &mut Vec<Arc<Loaded>>, registered: Vec<Arc<Image>>) -> Result<()> {
        let first_new = images.len();
        for image in registered {
            if !images.iter().any(|loaded| Arc::ptr_eq(&loaded.image, &image)) {
                self.meet_requirements(&image)?;
                let code = self.device.load(&image)?;
                ompt::target::load(self, &image);
                images.push(Arc::new(Loaded { code, image, claims: Mutex::default() }));
            }
        }
        // One image may use another's variable, whichever was registered first.
        let new = &images[first_new..];
        new.iter().try_for_each(|loaded| self.enter_variables(loaded))?;
        new.iter().try_for_each(|loaded| self.enter_storageless_variables(loaded))?;
        new.iter().try_for_each(|loaded| self.bind_addresses(loaded))?;
        self.device.wait()?;
        self.index_kernels(images);
        new.iter().try_for_each(|loaded| launch::run_all(self, loaded, Role::Constructor))
    }

    /// Runs an image's destructors, and removes its kernels and variables.
    pub fn unload(&self, image: &Arc<Image>) {
        let mut images = lock(&self.images);
        let found = images.extract_if(.., |loaded| Arc::ptr_eq(&loaded.image, image)).next();
        let Some(loaded) = found else { return };
        self.index_kernels(&images);
        // At exit the driver may have shut down already, and then nothing is left to destroy.
        if let Err(finding @ DeviceError::Finding(_)) =
            launch::run_all(self, &loaded, Role::Destructor)
        {
            stop(finding, Text::EMPTY);
        }
        observe::unload(self);
        let claims = std::mem::take(&mut *lock(&loaded.claims));
        let mut table = self.mappings.lock();
        for (variable, cell) in claims.cells {
            table.links.entry(variable).or_default().retain(|&other| other != cell);
        }
        table.links.retain(|_, cells| !cells.is_empty());
        for (begin, block) in claims.variables {
            table.remove(begin);
            block.map(|block| self.pool.free(block, Text::EMPTY));
        }
    }

    fn meet_requirements(&self, image: &Image) -> Result<()> {
        if image.table.offloads_in_reverse && self.kind != DeviceKind::Cpu {
            return Err(crate::reverse::unavailable(self.kind).into());
        }
        if image.requires("unified_shared_memory") {
            self.device.share_host_memory().map_err(|reason| {
                Diagnostic::error(format!(
                    "the program requires `unified_shared_memory`, which `{}` device {} lacks",
                    self.kind.name(),
                    self.number
                ))
                .note(reason)
                .help("map the data and drop the requirement, or set FERRY_DEVICE=cpu")
            })?;
            self.mappings.lock().shares_host_memory = true;
        }
        Ok(())
    }

    /// Makes the variables that the image's code holds present.
    fn enter_variables(&self, loaded: &Loaded) -> Result<()> {
        let entries = loaded.entries_by_name();
        let mut table = self.mappings.lock();
        for (index, global) in loaded.image.table.globals.iter().enumerate() {
            let Some(entry) = entries.get(global.name.as_bytes()) else { continue };
            let range = HostRange::new(entry.address, global.size as usize);
            if global.indirect || range.is_empty() || table.overlapping(range).next().is_some() {
                continue;
            }
            let name = CString::new(global.source_name.as_str()).unwrap_or_default();
            let (device, name) = (loaded.code.global_address(index)?, Text::kept(&name));
            self.device.note(Note::Variable { device, host: range.begin });
            table.insert(Mapping::new(range, device, Storage::Variable, name, Text::EMPTY));
            lock(&loaded.claims).variables.push((range.begin, None));
        }
        Ok(())
    }

    /// Allocates the `declare target` variables that no image's code holds. Directives may still
    /// name them, and kernels reach them through pointers.
    fn enter_storageless_variables(&self, loaded: &Loaded) -> Result<()> {
        let mut table = self.mappings.lock();
        for entry in loaded.image.entries.iter().filter(|e| e.kind == EntryKind::Variable) {
            let range = HostRange::new(entry.address, entry.size);
            let is_present = table.shares_host_memory || table.overlapping(range).next().is_some();
            if range.is_empty() || is_present {
                continue;
            }
            let (name, site) = (Text::new(entry.name), Text::EMPTY);
            let (alignment, host) = (range.alignment(), Some(range.begin));
            let request = Allocation { alignment, host, ..Allocation::new(entry.size, name) };
            let block = self.pool.allocate(&request)?;
            self.device.copy_to_device(block.address, range.bytes())?;
            table.insert(Mapping::new(range, block.address, Storage::Variable, name, site));
            lock(&loaded.claims).variables.push((range.begin, Some(block)));
        }
        Ok(())
    }

    /// Sets the pointers that stand for variables, and the table of host addresses.
    fn bind_addresses(&self, loaded: &Loaded) -> Result<()> {
        let (entries, side_table) = (loaded.entries_by_name(), &loaded.image.table);
        let mut table = self.mappings.lock();
        for (index, global) in side_table.globals.iter().enumerate().filter(|(_, g)| g.indirect) {
            let Some(entry) = entries.get(global.name.as_bytes()) else { continue };
            let variable = HostRange::new(entry.address, entry.size.max(1));
            let mapping = table.overlapping(variable).next();
            let value = mapping.map_or(entry.address as u64, |m| m.translate(entry.address));
            let cell = loaded.code.global_address(index)?;
            self.device.copy_to_device(cell, &value.to_ne_bytes())?;
            table.links.entry(variable).or_default().push(cell);
            lock(&loaded.claims).cells.push((variable, cell));
        }
        if !side_table.addresses.is_empty()
            && let Some(array) = loaded.code.address_table()?
        {
            let address = |name: &String| entries.get(name.as_bytes()).map_or(0, |e| e.address);
            let words = side_table.addresses.iter().map(address).flat_map(usize::to_ne_bytes);
            self.device.copy_to_device(array, &words.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn index_kernels(&self, images: &[Arc<Loaded>]) {
        let mut kernels = BTreeMap::new();
        for loaded in images {
            let entries = loaded.entries_by_name();
            for (index, kernel) in loaded.image.table.kernels.iter().enumerate() {
                if let Some(entry) = entries.get(kernel.name.as_bytes()) {
                    kernels.entry(entry.address).or_insert_with(|| (loaded.clone(), index));
                }
            }
        }
        *self.kernels.write().unwrap_or_else(PoisonError::into_inner) = kernels;
    }
}

impl Loaded {
    fn entries_by_name(&self) -> HashMap<&[u8], &Entry> {
        self.image.entries.iter().map(|entry| (entry.name.to_bytes(), entry)).collect()
    }
}
