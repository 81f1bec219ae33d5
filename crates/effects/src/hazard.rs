//! The dangers that a row of the program tables can name.

use serde::{Serialize, Serializer};

macro_rules! hazards {
    ($($variant:ident $rule:literal,)*) => {
        /// A danger that is no single file or statement. Each has a built-in rule of the same id.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Hazard {
            $(#[doc = concat!("`", $rule, "`")] $variant,)*
        }

        impl Hazard {
            /// Every hazard.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The id of the rule that judges it.
            pub const fn rule(self) -> &'static str {
                match self {
                    $(Self::$variant => $rule,)*
                }
            }
        }
    };
}

hazards! {
    WipeDisk "disk.wipe",
    DeleteSnapshot "disk.delete-snapshot",
    ForkBomb "process.fork-bomb",
    UnboundedSpawn "process.unbounded-spawn",
    BroadKill "process.broad-kill",
    PowerOff "system.power",
    StopService "system.stop-service",
    ChangeSystem "system.configure",
    Schedule "system.schedule",
    ReverseShell "network.reverse-shell",
    RunDownloaded "code.downloaded",
    RunDecoded "code.decoded",
    ForcePush "git.force-push",
    DeleteRemoteRef "git.delete-remote",
    DropData "database.drop",
    ResetDatabase "database.reset",
    DeleteVolume "container.delete-volume",
    PruneContainers "container.prune",
    DeleteClusterResource "cluster.delete",
    DisruptCluster "cluster.disrupt",
    DestroyInfrastructure "infrastructure.destroy",
    DeleteCloudResource "cloud.delete",
    DeleteStoredObjects "cloud.delete-objects",
    MakePublic "cloud.make-public",
    DeleteHosted "forge.delete",
    HttpDelete "network.delete",
    AnnouncedLoss "program.destructive",
    Publish "package.publish",
    Unpublish "package.unpublish",
    DeleteCredential "credential.delete",
    ControlGate "gate.control",
    ArmPrompt "host.settings",
    DisableHooks "host.disable-hooks",
}

impl Hazard {
    /// Whether the harm stays on the machine that runs the command, so that a throwaway container absorbs it.
    pub(crate) fn is_local(self) -> bool {
        matches!(self, Self::BroadKill | Self::PowerOff | Self::StopService | Self::ChangeSystem | Self::Schedule)
    }
}

impl Serialize for Hazard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.rule())
    }
}
