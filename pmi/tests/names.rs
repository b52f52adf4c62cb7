//! The name service, within one launcher and between two.

use obelia_pmi::{Answer, NameService, Names};

fn port(text: &str) -> Answer {
    Answer::Value(text.to_owned())
}

#[test]
fn a_name_is_published_once_and_withdrawn_once() {
    let mut names = NameService::new(None);
    assert_eq!(names.publish("ocean", "first"), Answer::Done);
    assert!(matches!(names.publish("ocean", "second"), Answer::Failed(_)));
    assert_eq!(names.lookup("ocean"), port("first"));
    assert_eq!(names.unpublish("ocean"), Answer::Done);
    assert_eq!((names.lookup("ocean"), names.unpublish("ocean")), (Answer::Missing, Answer::Missing));
}

#[test]
fn launchers_see_each_others_names_but_prefer_their_own() {
    let directory = tempfile::tempdir().unwrap();
    let [mut server, mut client] = [(); 2].map(|()| NameService::new(Some(directory.path().to_owned())));
    server.publish("../ocean", "theirs");
    assert_eq!(client.lookup("../ocean"), port("theirs"));
    assert_eq!(client.unpublish("../ocean"), Answer::Missing);
    assert_eq!(client.publish("../ocean", "ours"), Answer::Done);
    assert_eq!((client.lookup("../ocean"), server.lookup("../ocean")), (port("ours"), port("theirs")));
    drop(client);
    server.unpublish("../ocean");
    assert_eq!(server.lookup("../ocean"), Answer::Missing);
    drop(server);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
