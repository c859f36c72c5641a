//! Lists of hosts as other programs write them.

use std::process::Command;

use serde_json::json;

use crate::cluster::in_cluster;
use crate::lab::{Lab, assert_case, installs, misbehaving, printed, succeed};

#[apply(test!)]
fn a_slurm_list_has_the_hosts_that_scontrol_shows() {
    let lab = Lab::empty();
    let config = lab.write("slurm.conf", "ClusterName=lists\nSlurmctldHost=localhost\n");
    for list in
        ["e427-032,e438-[062,104],oak", "n[08-10],m[9-11]", "r[1-2]n[1-2],x", "a,,b,", "n[001-3,7]"]
    {
        let shown = succeed(
            Command::new("scontrol").args(["show", "hostnames", list]).env("SLURM_CONF", &config),
        );
        // These hosts are all this machine, and `setup` keeps the survey short.
        let inventory = json!({"hosts": {list: {"local": true, "setup": "false"}}, "clusters": {"rack": {"hosts": list.replacen(",x", " x", 1)}}});
        lab.write("inventory/hosts.yaml", inventory.to_string());
        let output = lab.harness(&["doctor", "--json"]).output().unwrap();
        let facts: serde_json::Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", printed(&output)));
        let names =
            facts["hosts"].as_array().unwrap().iter().map(|host| host["name"].as_str().unwrap());
        assert_eq!(names.collect::<Vec<_>>(), shown.lines().collect::<Vec<_>>());
    }
}

#[apply(test!)]
fn a_hostfiles_port_and_user_reach_the_harnesss_ssh_and_the_launchers() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(&["n1", "n2"], &["openmpi"]);
        // Without the hostfile's port and user, this leads nowhere.
        let config = inventory["hosts"]["n1"]["ssh_config"].as_str().unwrap().to_owned();
        let wrong =
            cluster.lab.write("wrong_config", format!("Port 2\nUser nonesuch\nInclude {config}\n"));
        for node in ["n1", "n2"] {
            inventory["hosts"][node]["ssh_config"] = json!(wrong);
        }
        inventory["clusters"]["rack"] = json!({"hostfile": "machines"});
        cluster.use_inventory(&inventory);
        let user = cluster.shell("n1", "id -un");
        let line = |node| format!("{node} port=22 user_name={} // a node\n", user.trim());
        cluster.lab.write("inventory/machines", line("n1") + &line("n2"));
        let mut scenario = misbehaving(&["ok"]);
        scenario["matrix"]["nodes"] = json!(2);
        let planned = cluster.lab.plan(&scenario)[0].to_string();
        assert!(planned.contains(&format!("ssh -l {} -p 22", user.trim())), "{planned}");

        inventory["clusters"]["rack"]["node_ssh"] = json!(["ssh", "-F", config]);
        cluster.use_inventory(&inventory);
        assert_case(cluster.lab.run(scenario).case(&[]), "passed", &[]);
    });
}

#[apply(test!)]
fn a_count_that_looks_like_a_port_gets_a_warning() {
    let lab = Lab::empty();
    let hosts = json!({"box": lab.local_host("box", installs(&["mpich"]))});
    let mut inventory = json!({"hosts": hosts, "clusters": {"rack": {"hostfile": "machines"}}});
    inventory["hosts"]["box"].as_object_mut().unwrap().remove("slots");
    lab.write("inventory/hosts.yaml", inventory.to_string());
    lab.write("scenario.yaml", "matrix: {program: latency}");
    for (line, warns) in [("box:22222", true), ("box:1", false), ("box slots=22222", false)] {
        lab.write("inventory/machines", line);
        let output = lab.harness(&["plan", "scenario.yaml"]).output().unwrap();
        let said = printed(&output);
        assert!(
            output.status.success() && said.contains("write `box port=22222`") == warns,
            "{said}"
        );
    }
}

#[apply(test!)]
fn an_ansible_inventory_is_named_as_one() {
    let lab = Lab::empty();
    for text in [
        "[compute]\r\nn[01:03]\r\n\r\n[compute:vars]\r\nx=1\r\n",
        "n1 ansible_port=2222\n",
        "all:\n  hosts:\n    n1:\n",
    ] {
        lab.write("hosts.ini", text);
        let output = lab.harness(&["doctor", "-i", "hosts.ini"]).output().unwrap();
        let said = printed(&output);
        assert!(
            output.status.code() == Some(2)
                && said.contains("Ansible inventory")
                && said.contains("n[01-03]"),
            "{said}"
        );
    }
}
